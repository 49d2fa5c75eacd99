/* HTTP/1 conversations, as packets through the tracker, the flow and the parser. */
#include "support/properties.h"

int main(void)
{
    return properties_run(&(struct generator){
        .protocol = "http1", .generate = script_generate, .find = script_find, .deceives = script_deceives});
}

#include "proc/sockets/netlink.h"

#include <assert.h>
#include <errno.h>
#include <sys/socket.h>

#include "base/macros.h"

#define ANSWER_BYTES (32 * KIB) /* the most that the kernel puts in one datagram of a dump */
#define MORE_TO_COME (-1)

static void append(struct netlink_request *request, const void *bytes, size_t size)
{
    size_t used = request->header.nlmsg_len - sizeof request->header;

    assert(used + NLMSG_ALIGN(size) <= sizeof request->body);
    if (bytes)
        memcpy(request->body + used, bytes, size);
    request->header.nlmsg_len += (uint32_t)NLMSG_ALIGN(size);
}

void netlink_begin(struct netlink_request *request, uint16_t type, const void *fixed_part, size_t size)
{
    *request = (struct netlink_request){
        .header = {.nlmsg_len = sizeof request->header, .nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST}};
    append(request, fixed_part, size);
}

size_t netlink_add(struct netlink_request *request, uint16_t type, const void *value, size_t size)
{
    size_t start = request->header.nlmsg_len - sizeof request->header;
    struct nlattr head = {.nla_len = (uint16_t)(sizeof head + size), .nla_type = value ? type : type | NLA_F_NESTED};

    append(request, &head, sizeof head);
    append(request, value, size);
    return start;
}

void netlink_close(struct netlink_request *request, size_t attribute)
{
    uint16_t length = (uint16_t)(request->header.nlmsg_len - sizeof request->header - attribute);
    memcpy(request->body + attribute + offsetof(struct nlattr, nla_len), &length, sizeof length);
}

static int take_answers(struct slice answers, uint32_t sequence, void (*take)(void *context, struct slice body),
                        void *context, bool dump)
{
    struct nlmsghdr header;

    for (; answers.length >= sizeof header; answers = slice_skip(answers, NLMSG_ALIGN(header.nlmsg_len))) {
        memcpy(&header, answers.data, sizeof header);
        if (header.nlmsg_len < sizeof header || header.nlmsg_len > answers.length)
            return EBADMSG;
        struct slice body = {answers.data + sizeof header, header.nlmsg_len - sizeof header};
        int code = 0;

        if (header.nlmsg_seq != sequence)
            continue;
        if (header.nlmsg_type == NLMSG_ERROR || header.nlmsg_type == NLMSG_DONE) {
            memcpy(&code, body.data, MIN(body.length, sizeof code));
            return code < 0 ? -code : 0;
        }
        take(context, body);
        if (!dump)
            return 0;
    }
    return MORE_TO_COME;
}

int netlink_ask(struct sockets *sockets, int descriptor, struct netlink_request *request,
                void (*take)(void *context, struct slice body), void *context)
{
    bool dump = (request->header.nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP;
    char answers[ANSWER_BYTES];
    int result = MORE_TO_COME;

    if (descriptor < 0)
        return EBADF;
    request->header.nlmsg_seq = ++sockets->sequence;
    if (send(descriptor, request, request->header.nlmsg_len, 0) < 0)
        return errno;
    while (result == MORE_TO_COME) {
        ssize_t length = recv(descriptor, answers, sizeof answers, MSG_DONTWAIT);
        if (length < 0)
            return errno;
        result = take_answers((struct slice){answers, (size_t)length}, sockets->sequence, take, context, dump);
    }
    return result;
}

struct slice netlink_attribute(struct slice attributes, uint16_t type)
{
    struct nlattr head;

    for (; attributes.length >= sizeof head; attributes = slice_skip(attributes, NLMSG_ALIGN(head.nla_len))) {
        memcpy(&head, attributes.data, sizeof head);
        if (head.nla_len < sizeof head || head.nla_len > attributes.length)
            break;
        if ((head.nla_type & NLA_TYPE_MASK) == type)
            return (struct slice){attributes.data + sizeof head, head.nla_len - sizeof head};
    }
    return SLICE("");
}

struct slice netlink_ip(const struct address *address)
{
    size_t size = address_is_ipv4(address) ? 4 : sizeof address->ip;
    return (struct slice){(const char *)address->ip + sizeof address->ip - size, size};
}

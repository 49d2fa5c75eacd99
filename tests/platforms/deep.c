/* Spins under 24 KiB of frames. */

static volatile int spinning = 1;

static int descend(int depth) // NOLINT(misc-no-recursion): the test's subject
{
    volatile char room[1000] = "";

    while (!depth && spinning)
        continue;
    return depth ? descend(depth - 1) + room[0] : 0;
}

int main(void)
{
    return descend(24);
}

// After a line of input, spends three quarters of its CPU time in a template's method and a quarter in an overload.
#include <cstdio>
#include <ctime>

namespace shop {

__attribute__((always_inline)) inline void burn(long microseconds)
{
    for (std::clock_t end = std::clock() + microseconds; std::clock() < end;) {
        for (int turn = 0; turn < 100000; turn++)
            __asm__ volatile("");
    }
}

template <typename Price> struct Cart {
    __attribute__((noipa)) void heavy(Price microseconds) { burn(microseconds); }
};

__attribute__((noipa)) void light(long microseconds)
{
    burn(microseconds);
}

} // namespace shop

int main()
{
    std::puts("ready");
    std::fflush(stdout);
    std::getchar();
    for (int round = 0; round < 15; round++) {
        shop::Cart<int>().heavy(30000);
        shop::light(10000);
    }
}

/* Stops for its tracer two inlined calls deep, and again in a real call made from there. */
#define TRAP() __asm__ volatile("int3; nop" ::: "memory")
#define INLINED static inline __attribute__((always_inline))

extern "C" __attribute__((noinline)) void called()
{
    TRAP();
}

INLINED void taxes()
{
    TRAP();
    called();
    __asm__ volatile("nop");
}

namespace shop
{
struct Cart {
    __attribute__((always_inline)) void total()
    {
        taxes();
    }
};
} // namespace shop

int main()
{
    shop::Cart().total();
}

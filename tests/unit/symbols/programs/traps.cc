// Stops for its tracer in a member of a template.
namespace shop
{
template <typename Item> struct Cart {
    static void total(Item, const char *)
    {
        __asm__ volatile("int3; nop");
    }
};
} // namespace shop

int main()
{
    shop::Cart<int>::total(1, "");
}

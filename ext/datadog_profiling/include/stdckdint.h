/* The headers of Ruby 3.4 and later include this C23 header if the compiler that built Ruby had it. Clang before 18,
 * which bindgen may be using, does not. */
#define ckd_add(result, a, b) __builtin_add_overflow((a), (b), (result))
#define ckd_sub(result, a, b) __builtin_sub_overflow((a), (b), (result))
#define ckd_mul(result, a, b) __builtin_mul_overflow((a), (b), (result))

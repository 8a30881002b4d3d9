/* The operations that go lane by lane: the C library's functions, which must round as Lua's calls do, and division. */
#include <math.h>
#include <string.h>

#include "base/philox.h"
#include "vector/program.h"

/* Returns whether `a` has at most 26 significant bits, so that the product of two such numbers is exact. */
static bool has_short_mantissa(double a) {
    uint64_t bits;
    memcpy(&bits, &a, sizeof bits);
    return (bits & ((1U << 27) - 1)) == 0 && fabs(a) > 0x1p-400 && fabs(a) < 0x1p400;
}

static double power(double a, double b) {
    return b == 2 && has_short_mantissa(a) ? a * a : pow(a, b);
}

/* Computes fmod(a, b). The library's is slow, so this subtracts a multiple of `b` wherever that is exact. */
static double remainder_of(double a, double b) {
    const double x = fabs(a), y = fabs(b);
    if (x >= y && x - y < y) return copysign(x - y, a);
    if (!(x < y * 0x1p26 && has_short_mantissa(y))) return fmod(a, b);
    double rest = x - (int32_t)(x / y) * y;
    return copysign(rest < 0 ? rest + y : rest, a);
}

static double scale(double a, double b) {
    return ldexp(a, b > 4096 ? 4096 : b > -4096 ? (int)b : -4096);
}

static double mantissa_of(double a) {
    int exponent;
    return frexp(a, &exponent);
}

static double exponent_of(double a) {
    int exponent = 0;
    if (isfinite(a)) (void)frexp(a, &exponent);
    return exponent;
}

static float narrow_down(double a) {
    return (float)a > a ? nextafterf((float)a, -INFINITY) : (float)a;
}

/* INT64_MIN / -1 traps, like a division by 0. */
static int64_t int_remainder(int64_t a, int64_t b) {
    return b == 0 || b == -1 ? 0 : a % b;
}

static int64_t int_modulo(int64_t a, int64_t b) {
    int64_t rest = int_remainder(a, b);
    return rest + (rest != 0 && (rest ^ b) < 0 ? b : 0);
}

static int64_t int_divide(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return b ? (int64_t)(0 - (uint64_t)a) : 0;
    return a / b - (a % b != 0 && (a ^ b) < 0);
}

#define OPERAND(type, n) ((const type *)call->operands[n])[lane & call->wrap[n]]
#define CASE(op, type, expression)                                                                                     \
    case KIN_OP_##op:                                                                                                  \
        KIN_FOR_LANES(lane, &call->needed)((type *)call->out)[lane] = expression;                                      \
        break;
#define UNARY(op, function) CASE(op, double, function(OPERAND(double, 0)))
#define BINARY(op, type, function) CASE(op, type, function(OPERAND(type, 0), OPERAND(type, 1)))

void kin_vector_lane_by_lane(uint32_t op, const kin_kernel_call *call) {
    switch (op) {
        UNARY(SIN, sin)
        UNARY(COS, cos)
        UNARY(TAN, tan)
        UNARY(ASIN, asin)
        UNARY(ACOS, acos)
        UNARY(ATAN, atan)
        UNARY(SINH, sinh)
        UNARY(COSH, cosh)
        UNARY(TANH, tanh)
        UNARY(EXP, exp)
        UNARY(LOG, log)
        UNARY(LOG2, log2)
        UNARY(LOG10, log10)
        UNARY(MANTISSA, mantissa_of)
        UNARY(EXPONENT, exponent_of)
        CASE(NARROW_DOWN, float, narrow_down(OPERAND(double, 0)))
        CASE(NARROW_UP, float, -narrow_down(-OPERAND(double, 0)))
        BINARY(ATAN2, double, atan2)
        BINARY(POW, double, power)
        BINARY(FMOD, double, remainder_of)
        BINARY(LDEXP, double, scale)
        BINARY(MULTIPLY_HIGH, uint64_t, kin_multiply_high)
        BINARY(INT_DIVIDE, int64_t, int_divide)
        BINARY(INT_MODULO, int64_t, int_modulo)
        BINARY(INT_REMAINDER, int64_t, int_remainder)
    default: break;
    }
}

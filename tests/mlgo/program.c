/* A module with many calls to decide on, and more live values than there are registers. It prints a checksum.
 */
int printf(const char* format, ...);

typedef unsigned long Word;

static Word rotate(Word x, int bits) { return x << bits | x >> (64 - bits); }
static Word mix(Word a, Word b) { return rotate(a * 0x9E3779B97F4A7C15UL, 23) ^ (b + (a >> 7)); }
static Word larger(Word a, Word b) { return a > b ? a : b; }
static Word divisor(Word a, Word b) { return b ? divisor(b, a % b) : a; }

static void swap(Word* a, Word* b) {
  const Word kept = *a;
  *a = *b;
  *b = kept;
}

static void sort(Word* words, int count) {
  for (int i = 1; i < count; ++i) {
    for (int j = i; j > 0 && words[j - 1] > words[j]; --j) swap(&words[j - 1], &words[j]);
  }
}

static Word classify(Word x, int kind) {
  switch (kind) {
    case 0: return mix(x, 1);
    case 1: return divisor(x, 360360);
    case 2: return rotate(x, 9) + 5;
    case 3: return larger(x, ~x) / 7;
    default: return x;
  }
}

__attribute__((noinline)) Word opaque(Word x) { return mix(x, x >> 3); }

#define STEP(a, b, c) a += (b) * (c) + ((b) >> 5), b ^= (a) + (c)
#define CROWDED(name, stir)                                                                          \
  Word name(const Word* w, int rounds) {                                                             \
    Word a = w[0], b = w[1], c = w[2], d = w[3], e = w[4], f = w[5], g = w[6], h = w[7], i = w[8];   \
    Word j = w[9], k = w[10], l = w[11], m = w[12], n = w[13], o = w[14], p = w[15], q = ~a, r = ~b; \
    for (int round = 0; round < rounds; ++round) {                                                   \
      STEP(a, d, g), STEP(b, e, h), STEP(c, f, i), STEP(j, m, p), STEP(k, n, q), STEP(l, o, r);      \
      if (a & 1) STEP(g, j, a), STEP(p, b, k), stir;                                                 \
      for (Word z = c & 3; z > 0; --z) STEP(h, q, l), STEP(i, r, e), STEP(n, f, d);                  \
    }                                                                                                \
    return a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ i ^ j ^ k ^ l ^ m ^ n ^ o ^ p ^ q ^ r;                    \
  }

CROWDED(crowded, m /= o | 1)
CROWDED(crowded_by_calls, m = opaque(o))

int main(int argc, char** argv) {
  Word words[16];
  Word sum = argv[0] != 0;
  for (int i = 0; i < 16; ++i) words[i] = sum = mix(sum, classify(sum + (Word)argc, i % 5));
  sort(words, 8);
  swap(&words[0], &words[15]);
  sort(words + 8, 8);
  sum = mix(crowded(words, 100 * argc), crowded_by_calls(words, 50 * argc));
  printf("%lx\n", larger(classify(sum, 2), classify(sum, 3)) + classify(sum, argc));
  return 0;
}

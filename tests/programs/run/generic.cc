// Nearly all the time is in one line of a template, shared between two instances. It ends with status 3.
template <typename Word> __attribute__((noipa)) static Word churn(Word x, long turns) {
  do { x = x * 1664525 + (x >> 7); } while (--turns);  // HOT
  return x;
}

int main() {
  for (int round = 0; round < 100; round++) churn<unsigned>(round, 1000000), churn<unsigned long>(round, 1000000);
  return 3;
}

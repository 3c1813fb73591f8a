import java.util.TreeMap;
import java.util.stream.IntStream;

public class Busy {
  static int dive(int depth) {
    return dive(depth + 1) + 1;
  }

  static long churn(int seed) {
    var map = new TreeMap<Integer, String>();
    long sum = 0;
    for (int i = 0; i < 200_000; i++) {
      map.put((i * 31 + seed) % 5003, "v" + i);
      try {
        sum += map.get(i % 5004).length();
      } catch (NullPointerException missing) {
        sum--;
      }
    }
    return sum;
  }

  public static void main(String[] arguments) throws Exception {
    for (int round = 0; round < 5; round++) {
      System.out.println(IntStream.range(round, round + 2).parallel().mapToLong(Busy::churn).sum());
      System.gc();
    }
    try {
      dive(0);
    } catch (StackOverflowError expected) {
      System.out.println("overflow");
    }
    System.out.write(new ProcessBuilder("echo", "child").start().getInputStream().readAllBytes());
  }
}

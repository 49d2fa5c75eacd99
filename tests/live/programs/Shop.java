import java.util.ArrayList;
import java.util.List;

/** One thread computes under a deep stack, two fight for a lock and allocate, and with "leak" one keeps its memory. */
public class Shop {
    static volatile long sink;
    static volatile Object scrap;
    static final Object gate = new Object();
    static final List<long[]> kept = new ArrayList<>();

    interface Work {
        void run() throws Exception;
    }

    static void heavy() {
        for (int turn = 0; turn < 300000; turn++) sink += turn;
    }

    static void light() {
        for (int turn = 0; turn < 100000; turn++) sink += turn;
    }

    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
        } else {
            heavy();
            light();
        }
    }

    static void receipts() {
        for (int turn = 0; turn < 100; turn++) scrap = new byte[20000];
    }

    static void ledger() throws Exception {
        synchronized (gate) {
            Thread.sleep(30);
        }
        Thread.sleep(1);
    }

    static void remember() throws Exception {
        if (kept.size() < 2000) kept.add(new long[12500]);
        Thread.sleep(2);
    }

    static void repeat(Work work) {
        new Thread(() -> {
            try {
                for (;;) work.run();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        }).start();
    }

    public static void main(String[] words) throws Exception {
        if (words.length > 0) {
            repeat(Shop::remember);
        } else {
            repeat(() -> descend(100));
            for (int count = 0; count < 2; count++) repeat(() -> { ledger(); receipts(); });
        }
        System.out.println("ready");
        System.in.read();
        System.exit(0);
    }
}

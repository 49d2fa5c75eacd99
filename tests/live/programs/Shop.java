import java.util.ArrayList;
import java.util.List;

/**
 * One thread computes under a deep stack, and two fight for a lock and allocate. With "leak" it only keeps 50 MB more
 * for each line that it reads.
 */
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

    /** It makes garbage too: the recorder may report no survivor until an object that it sampled has died. */
    static void remember() {
        for (int turn = 0; turn < 500; turn++) kept.add(new long[12500]);
        for (int turn = 0; turn < 50; turn++) receipts();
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
        while (words.length > 0) {
            System.out.println("ready");
            if (System.in.read() < 0) return;
            remember();
        }
        repeat(() -> descend(100));
        for (int count = 0; count < 2; count++) repeat(() -> { ledger(); receipts(); });
        System.out.println("ready");
        System.in.read();
        System.exit(0);
    }
}

// SPDX-License-Identifier: BSD-2-Clause

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;

/** Sorts, in code that the JVM compiles as it goes. */
public class Work {
    static long round(Random random) {
        List<String> words = new ArrayList<>();
        for (int i = 0; i < 20000; i++)
            words.add(Long.toString(random.nextLong(), 36));
        Collections.sort(words);
        return words.hashCode();
    }

    public static void main(String[] arguments) {
        Random random = new Random(1);
        long sum = 0;
        for (int i = 0; i < 20; i++)
            sum += round(random);
        System.out.println(sum);
    }
}

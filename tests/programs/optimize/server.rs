// SPDX-License-Identifier: BSD-2-Clause
// server.c in Rust: its usual requests take the paths that a compiler guesses to be rare.
#[inline(never)]
fn serve(served: &mut [u64; 4], kind: usize) {
    served[kind] += 1;
}

#[inline(never)]
fn handle(served: &mut [u64; 4], session: u64, balance: i64, method: u64) -> i64 {
    if session == 0 {
        serve(served, 0);
        if balance < 0 {
            serve(served, 1);
            if method == 0 {
                serve(served, 2);
                return -1;
            }
        }
    }
    served[3] += method;
    0
}

fn main() {
    let requests: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let (mut state, mut total, mut served) = (1u64, 0, [0; 4]);

    for _ in 0..requests {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let balance = (state >> 50 & 31) as i64 - 31;
        total += handle(&mut served, (state >> 60) / 15, balance, (state >> 40 & 31) / 31);
    }
    println!("{} {:?}", total, served);
}

//! AES-256 encryption in place.

use super::{Generator, Plan, length, plan::Items, random::draw, size_in_units};
use crate::{Error, Steps, parameter::Settings, warp::Flow};

pub(super) const AES: Generator = Generator {
    name: "aes",
    summary: "AES-256 in place: bound by compute and table look-ups that hit in the L1",
    parameters: &[length("bytes", 8 << 20)],
    small_size: None,
    open: aes,
};

const ROUNDS: u64 = 14;
const LOOKUPS: u64 = 16;
const SAMPLES: u64 = 1024;

fn aes(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let cipher_blocks = size_in_units(settings, 16, "AES works on blocks of 16 bytes")? / 16;
    let data = plan.input("data", 4 * cipher_blocks);
    plan.copy_out(data);
    let keys = plan.replicated("key", 60);
    let boxes = plan.replicated("sbox", 64);
    // Cipher state is uniform, so each look-up is one of many drawn ahead for a full warp.
    let lanes = u64::from(plan.target.lanes);
    let samples: Vec<_> = (0..SAMPLES)
        .map(|sample| looked_up_words(sample, lanes))
        .collect();
    let grid = plan.grid(cipher_blocks, 64);
    let kernel = grid.kernel("aes", move |Items { first, count }, cursor, out| {
        let (round, gpu) = (cursor.turn + 1, grid.gpu_of(cursor.block));
        if round == 1 {
            out.elements(data, 4 * first, 4 * count)
                .load()
                .wait()
                .compute(30);
        }
        let start = draw([first, round], SAMPLES);
        for sample in (start..start + LOOKUPS).map(|sample| sample % SAMPLES) {
            let words = if count == lanes {
                samples[sample as usize]
            } else {
                looked_up_words(sample, count)
            };
            out.words(boxes[gpu].address, words).load();
        }
        out.elements(keys[gpu], 4 * round, 4).load().wait();
        if round < ROUNDS {
            out.compute(190);
        } else {
            out.compute(65).elements(data, 4 * first, 4 * count).store();
        }
        Flow::more_if(round < ROUNDS)
    });
    plan.launch([kernel])
}

/// The words of the 256-byte S-box that `lanes` random bytes select.
fn looked_up_words(sample: u64, lanes: u64) -> u64 {
    (0..lanes).fold(0, |words, lane| words | 1 << draw([sample, lane], 64))
}

//! AES-256 encryption in place.

use crate::builder::{Generator, HostProgram, WorkItems, draw, length};
use crate::parameters::Settings;
use crate::stream::{Error, Flow, Steps};

pub(crate) const AES: Generator = Generator {
    name: "aes",
    summary: "AES-256 in place: bound by compute and table look-ups that hit in the L1",
    parameters: &[length("bytes", 8 << 20)],
    open: aes,
};

const ROUNDS: u64 = 14;
const LOOKUPS: u64 = 16;
const SAMPLES: u64 = 1024;

fn aes(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let cipher_blocks = settings.multiple_of("size", 16, "AES works on blocks of 16 bytes")? / 16;
    let data = host.in_out("data", 4 * cipher_blocks);
    let keys = host.replicated("key", 60);
    let boxes = host.replicated("sbox", 64);
    // The cipher's state is uniformly random, so the look-ups of a full warp come from a pool of
    // samples that is drawn once.
    let lanes = u64::from(host.target.lanes);
    let samples: Vec<_> = (0..SAMPLES)
        .map(|sample| looked_up_words(sample, lanes))
        .collect();
    let grid = host.grid(cipher_blocks, 64);
    let kernel = grid.kernel("aes", move |WorkItems { first, count }, state, out| {
        let (round, gpu) = (state.iteration + 1, grid.gpu_of(state.block));
        if round == 1 {
            out.load_elements(data, 4 * first, 4 * count).wait();
            out.compute(30);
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
        out.load_elements(keys[gpu], 4 * round, 4).wait();
        if round < ROUNDS {
            out.compute(228);
        } else {
            out.compute(74).store_elements(data, 4 * first, 4 * count);
        }
        Flow::more_if(round < ROUNDS)
    });
    host.launch([kernel])
}

/// The words of the 256-byte S-box that `lanes` random bytes select.
fn looked_up_words(sample: u64, lanes: u64) -> u64 {
    (0..lanes).fold(0, |words, lane| words | 1 << draw([sample, lane], 64))
}

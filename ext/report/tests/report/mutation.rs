//! Damaged profiles get an answer or a message, and never a panic or a hang. `MUTATIONS` makes the run longer.

use profile::compression::decompress;
use profile::metadata::{Memory, Request};
use profile::names::types;
use profile::pprof;
use report::{Input, Progress};
use serde_json::json;

use crate::support::*;

const EXTREMES: [i64; 7] = [0, 1, -1, i64::MAX, i64::MIN, i64::MAX / 2, i32::MAX as i64];

fn seeds() -> [Vec<u8>; 3] {
    let mut draft = Draft::new("a", 0);
    let labels = [("trace endpoint", "a"), ("thread id", "1 (1)"), ("request id", "4"), ("gvl holder", "b")];
    draft.cpu("A#a@/app/a.rb:1;Array#map;B#b@/x/gems/b-1.0/b.rb:2", "a", 30).requests("a", 20, 300.0, 9_000.0);
    draft.add("A#a@/app/a.rb:2;Garbage Collection", &labels, Some(SECOND), [MS, 1, SECOND, 50, 5, 4_000_000]);
    draft.metadata.slowest_requests.push(Request { id: 4, ..Request::default() });
    let go = include_bytes!("../../../../spec/fixtures/profiles/go-heap.pprof");
    let mut memory = Draft::of_memory("a", 0);
    memory.put("B#b@/x/gems/b-1.0/b.rb:2", &labels, &[(types::CPU_TIME, MS), (types::PEAK_RSS_GROWTH, 90 * MB)]);
    let live = [(types::HEAP_LIVE_SAMPLES, 200), (types::HEAP_LIVE_SIZE, 9 * MB), (types::NATIVE_LIVE_SIZE, MB)];
    memory.put("A#a@/app/a.rb:1", &[("retainer", "$a")], &live);
    memory.metadata.memory = Some(Memory { rss: 99_000_000, malloc_free: Some(60_000_000), ..Memory::default() });
    [draft.bytes(), decompress(go, usize::MAX).unwrap().into_owned(), memory.bytes()]
}

pub fn damage_bytes(bytes: &mut Vec<u8>, random: &mut Random) {
    let (at, other) = (random.below(bytes.len()), random.below(bytes.len()));
    match random.below(6) {
        0 => bytes.truncate(at + 1),
        1 => bytes[at] ^= 1 << random.below(8),
        2 => bytes[at] = bytes[other],
        3 => bytes[at] = [0, 1, 0x7f, 0xff][random.below(4)],
        4 => bytes.insert(at, random.next() as u8),
        _ => bytes.extend_from_within(at.min(other)..at.max(other)),
    }
}

/// Such numbers are valid pprof, and damaged bytes seldom make them.
fn damage_numbers(bytes: &[u8], random: &mut Random) -> Vec<u8> {
    let mut profile = pprof::decode(bytes).unwrap();
    let samples = profile.samples.iter_mut();
    let numbers = samples.flat_map(|sample| sample.values.iter_mut().chain([&mut sample.end_timestamp_ns]));
    let mut extreme = || (random.below(4) == 0).then(|| EXTREMES[random.below(EXTREMES.len())]);
    for number in numbers.chain([&mut profile.start_ns, &mut profile.duration_ns]) {
        *number = extreme().unwrap_or(*number);
    }
    for location in &mut profile.locations {
        location.line = extreme().map_or(location.line, |line| line.clamp(i32::MIN.into(), i32::MAX.into()) as i32);
    }
    for endpoint in profile.metadata.iter_mut().flat_map(|metadata| &mut metadata.endpoints) {
        for number in [&mut endpoint.count, &mut endpoint.time.cpu_ns] {
            *number = extreme().map_or(*number, |number| number as u64);
        }
    }
    pprof::encode(&profile)
}

#[test]
fn every_command_survives_damage() {
    let rounds = std::env::var("MUTATIONS").map_or(1_500, |rounds| rounds.parse().unwrap());
    let window = json!({ "from": { "elapsed_ns": 1 }, "focus": "a" });
    let commands = [
        command("top", json!({ "by": "line", "app": true }), "text"),
        command("top", json!({ "by": "endpoint", "selection": window }), "text"),
        command("report", json!({}), "text"),
        command("summary", json!({ "selection": { "from": { "elapsed_ns": 1 } } }), "text"),
        command("source", json!({ "pattern": "." }), "text"),
        command("convert", json!({ "selection": window, "compression": "none" }), "text"),
        command("convert", json!({ "format": "folded" }), "text"),
        command("convert", json!({ "format": "speedscope" }), "text"),
        command("convert", json!({ "format": "firefox" }), "text"),
    ];
    let (diff, seeds, progress) = (command("diff", json!({}), "text"), seeds(), Progress::default());
    let mut accepted = 0;
    for round in 0..rounds {
        let (random, seed) = (&mut Random(round), &seeds[[1, 0, 2, 0][round as usize % 4]]);
        let mut bytes = if round % 5 == 0 { damage_numbers(seed, random) } else { seed.clone() };
        for _ in 0..round % 5 {
            damage_bytes(&mut bytes, random);
        }
        let inputs = [Input::Bytes(bytes), Input::Bytes(seed.clone())];
        let survived = std::panic::catch_unwind(|| {
            let answered = commands.iter().filter(|command| command.run(&inputs[..1], &progress).is_ok()).count();
            diff.run(&inputs, &progress).is_ok() && answered > 0
        });
        accepted += u64::from(survived.unwrap_or_else(|_| panic!("round {round} panicked")));
    }
    assert!((rounds / 10..rounds * 9 / 10).contains(&accepted), "{accepted} of {rounds} were read");
}

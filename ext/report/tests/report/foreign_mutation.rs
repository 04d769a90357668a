//! Damaged files of other profilers get an answer or a message, and never a panic or a hang. `MUTATIONS` makes the run
//! longer.

use profile::compression::decompress;
use report::{Input, Progress};
use serde_json::{Value, json};

use crate::foreign::{dump, pyroscope};
use crate::mutation::damage_bytes;
use crate::support::*;

const EXTREMES: [&str; 9] =
    ["0", "1", "-1", "0.5", "1e308", "null", "4294967295", "9223372036854775807", "18446744073709551615"];

fn recorded(name: &str) -> Vec<u8> {
    let path = format!("{}/../../spec/foreign/fixtures/recorded/{name}.gz", env!("CARGO_MANIFEST_DIR"));
    decompress(&std::fs::read(path).unwrap(), usize::MAX).unwrap().into_owned()
}

/// Without most of its markers and allocations, in which nearly all damage would land.
fn small_vernier() -> Vec<u8> {
    let mut file: Value = serde_json::from_slice(&recorded("vernier-wall.json")).unwrap();
    for thread in file["threads"].as_array_mut().unwrap() {
        for table in ["markers", "jsAllocations", "samples"] {
            let columns = thread[table].as_object_mut().unwrap().values_mut().filter_map(Value::as_array_mut);
            columns.for_each(|column| column.truncate(8));
        }
    }
    file.to_string().into()
}

fn seeds() -> Vec<Vec<u8>> {
    let mut timed = dump("wall", 1000, 3, true);
    timed["raw_timestamp_deltas"] = json!([1000, 1000, 1000, 5000]);
    let made =
        [timed, dump("object", 7, 9, false), dump("cpu", 1000, 9, true)].map(|dump| dump.to_string().into_bytes());
    let names = [
        "stackprof-0.2.28.dump",
        "vernier-retained.json",
        "vernier.cpuprofile",
        "rbspy.folded",
        "rbspy-forks.speedscope.json",
        "py-spy.speedscope.json",
        "speedscope-evented.json",
    ];
    let others = [small_vernier(), pyroscope(|name, file| format!("{file} {name}"))];
    names.map(recorded).into_iter().chain(made).chain(others).collect()
}

/// Such numbers leave the syntax whole, and damaged bytes seldom make them.
fn damage_number(bytes: &mut Vec<u8>, random: &mut Random) {
    let from = random.below(bytes.len());
    let Some(start) = (from..bytes.len()).find(|&at| bytes[at].is_ascii_digit()) else { return };
    let end = (start..bytes.len()).find(|&at| !matches!(bytes[at], b'0'..=b'9' | b'.')).unwrap_or(bytes.len());
    bytes.splice(start..end, EXTREMES[random.below(EXTREMES.len())].bytes());
}

#[test]
fn every_reader_survives_damage() {
    let rounds = std::env::var("MUTATIONS").map_or(1_800, |rounds| rounds.parse().unwrap());
    let commands = [
        command("top", json!({ "by": "line", "app": true }), "text"),
        command("top", json!({ "by": "thread", "selection": { "from": { "elapsed_ns": 1 } } }), "text"),
        command("report", json!({}), "text"),
        command("convert", json!({ "compression": "none" }), "text"),
        command("convert", json!({ "format": "folded" }), "text"),
        command("convert", json!({ "format": "speedscope" }), "text"),
        command("convert", json!({ "format": "firefox" }), "text"),
    ];
    let (diff, seeds, progress) = (command("diff", json!({}), "text"), seeds(), Progress::default());
    let mut accepted = vec![0; seeds.len()];
    for round in 0..rounds {
        let (random, which) = (&mut Random(round), round as usize % seeds.len());
        let mut bytes = seeds[which].clone();
        let damage = [damage_number, damage_bytes][random.below(2)];
        (0..=random.below(3)).for_each(|_| damage(&mut bytes, random));
        let other = &commands[1 + random.below(commands.len() - 1)];
        let inputs = [Input::Bytes(bytes), Input::Bytes(seeds[which].clone())];
        let survived = std::panic::catch_unwind(|| {
            let is_read = commands[0].run(&inputs[..1], &progress).is_ok();
            let _answers = is_read.then(|| [other.run(&inputs[..1], &progress), diff.run(&inputs, &progress)]);
            is_read
        });
        accepted[which] += u64::from(survived.unwrap_or_else(|_| panic!("round {round} panicked")));
    }
    let each = rounds / seeds.len() as u64;
    assert!(accepted.iter().all(|count| (1..each).contains(count)), "{accepted:?} of {each} were read");
}

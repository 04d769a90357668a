use profile::compression::{Compression, transcode};
use report::{Input, Progress};
use serde_json::json;

use crate::support::*;

const UNKNOWN: &str = "is not a pprof profile, nor stackprof, vernier, speedscope or folded stacks";

fn packed(compression: Compression) -> Vec<u8> {
    transcode(&Draft::new("a", 0).cpu("f", "", 1).bytes(), compression, usize::MAX).unwrap().into_owned()
}

fn cut(compression: Compression) -> Vec<u8> {
    let bytes = packed(compression);
    bytes[..bytes.len() - 5].into()
}

#[test]
fn names_each_bad_file_and_its_cause() {
    let bomb = transcode(&vec![0; 1 << 20], Compression::ZSTD, usize::MAX).unwrap().repeat(257);
    let bad = [
        (vec![], "is empty"),
        (b"\n\nsome notes\n".to_vec(), UNKNOWN),
        (br#"{"version":1.2,"mode":"cpu"}"#.to_vec(), UNKNOWN),
        (cut(Compression::None), "is cut short"),
        (cut(Compression::GZIP), "is cut short"),
        (cut(Compression::ZSTD), "is cut short"),
        (bomb, "is over the limit of 256 MiB for one profile, decompressed"),
    ];
    let good = [Compression::None, Compression::GZIP, Compression::ZSTD].map(packed);
    let folder = Folder::new(bad.iter().map(|(bytes, _)| bytes.clone()).chain(good));
    std::fs::write(folder.0.join(".being-written"), "half").unwrap();

    let progress = Progress::default();
    let answer = command("top", json!({}), "data").run(&[folder.input()], &progress).unwrap();
    assert_eq!((answer.data["total"].as_i64(), progress.files()), (Some(30 * MS), (10, 10)));
    let warnings = progress.take_warnings();
    assert_eq!(warnings.len(), bad.len());
    for (index, (_, cause)) in bad.iter().enumerate() {
        let path = folder.0.join(format!("{index:04}"));
        let message = format!("{} {cause}", path.display());
        assert_eq!(warnings[index], format!("{message}; skipped"));
        assert_eq!(run("top", json!({}), &[Input::Paths(vec![path])]).unwrap_err().to_string(), message);
    }
}

#[test]
fn reads_a_file_once_however_it_is_reached() {
    let folder = Folder::new([packed(Compression::GZIP)]);
    std::os::unix::fs::symlink(&folder.0, folder.0.join("loop")).unwrap();
    let input = Input::Paths(vec![folder.0.clone(), folder.0.join("0000")]);
    assert_eq!(top(input, json!({})), rows([("f", 10 * MS, 10 * MS)]));
}

#[test]
fn stops_when_cancelled() {
    let (folder, progress) = (Folder::new([packed(Compression::GZIP)]), Progress::default());
    progress.cancel();
    let error = command("top", json!({}), "data").run(&[folder.input()], &progress).unwrap_err();
    assert_eq!((error.to_string().as_str(), progress.files().0), ("interrupted", 0));
}

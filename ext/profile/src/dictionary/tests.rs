use super::*;

fn intern(dictionary: &mut Dictionary, names: &[String]) -> Option<StackId> {
    names.iter().try_fold(StackId::EMPTY, |parent, name| {
        let location = dictionary.frame(name.as_bytes(), b"app.rb", 1)?;
        dictionary.stack(parent, location)
    })
}

fn names(dictionary: &Dictionary, mut stack: StackId) -> Vec<String> {
    let mut names = Vec::new();
    while stack != StackId::EMPTY {
        let node = dictionary.node(stack);
        names.insert(0, String::from_utf8_lossy(dictionary.bytes(dictionary.place(node.location).0.name)).into());
        stack = node.parent;
    }
    names
}

#[test]
fn placeholders_have_their_fixed_ids_even_after_a_reclaim() {
    let mut dictionary = Dictionary::default();
    dictionary.reclaim(|_| ());
    assert_eq!(names(&dictionary, StackId::TRUNCATED), [placeholders::TRUNCATED_FRAMES]);
    assert_eq!(names(&dictionary, StackId::IN_NATIVE_CODE), [placeholders::IN_NATIVE_CODE]);
    assert_eq!(names(&dictionary, StackId::SKIPPED), [placeholders::SKIPPED_SAMPLES]);
    assert_eq!(names(&dictionary, StackId::UNATTRIBUTED), [placeholders::UNATTRIBUTED]);
    assert_eq!(dictionary.node(StackId::TRUNCATED).location, LocationId::TRUNCATED);
}

#[test]
fn marked_ids_keep_their_meaning_while_others_are_reused() {
    let mut random = accounting::Random::seeded(7);
    let mut dictionary = Dictionary::default();
    let mut kept: Vec<(StackId, Vec<String>)> = Vec::new();
    for round in 0..200 {
        for _ in 0..50 {
            let path: Vec<_> = (0..=random.below(6)).map(|_| format!("m{}", round + random.below(20))).collect();
            kept.push((intern(&mut dictionary, &path).unwrap(), path));
        }
        kept.retain(|_| random.below(3) > 0);
        dictionary.reclaim(|marks| kept.iter().for_each(|(stack, _)| marks.stack(*stack)));
        for (stack, path) in &kept {
            assert_eq!(&names(&dictionary, *stack), path);
            assert_eq!(intern(&mut dictionary, path), Some(*stack));
        }
    }
    assert!(dictionary.snapshot().stacks.limit() < 1_000, "IDs are reused");
}

#[test]
fn ids_that_are_given_out_during_a_reclaim_outlast_it() {
    let (mut random, mut dictionary) = (accounting::Random::seeded(8), Dictionary::default());
    let mut kept: Vec<(StackId, Vec<String>)> = Vec::new();
    let mut add = |dictionary: &mut Dictionary, kept: &mut Vec<_>, round: u64| {
        for _ in 0..40 {
            let path: Vec<_> = (0..=random.below(4)).map(|_| format!("m{}", round / 4 + random.below(8))).collect();
            dictionary.make_room();
            kept.push((intern(dictionary, &path).unwrap(), path));
        }
    };
    for round in 0..300 {
        add(&mut dictionary, &mut kept, round);
        kept.drain(..kept.len() - (round % 7 * 6) as usize);
        let mut marks = dictionary.begin_reclaim();
        kept.iter().for_each(|(stack, _)| marks.stack(*stack));
        add(&mut dictionary, &mut kept, round);
        marks.prepare();
        add(&mut dictionary, &mut kept, round);
        dictionary.finish_reclaim(&mut marks);
        drop(marks);
        add(&mut dictionary, &mut kept, round + 1_000);
        for (stack, path) in &kept {
            assert_eq!((&names(&dictionary, *stack), intern(&mut dictionary, path)), (path, Some(*stack)));
        }
    }
    assert!(dictionary.snapshot().stacks.limit() < 2_000, "IDs are reused");
}

#[test]
fn stops_growing_at_its_limit_and_recovers_after_a_reclaim() {
    let mut dictionary = Dictionary::default();
    let full_at = (0..4 * NAMES.1).find(|number| {
        dictionary.make_room();
        dictionary.string(format!("name {number}").as_bytes()).is_none()
    });
    assert!((NAMES.1 / 2..2 * NAMES.1).contains(&full_at.unwrap()));
    assert!(dictionary.is_crowded());
    dictionary.reclaim(|_| ());
    assert!(dictionary.string(b"new").is_some());
    assert_eq!(dictionary.size().strings, placeholders::ALL.len() + 1);
}

#[test]
fn a_snapshot_shares_the_entries_and_outlasts_their_reuse() {
    let mut dictionary = Dictionary::default();
    let [gone, kept] = ["gone", "kept"].map(|name| dictionary.string(name.as_bytes()).unwrap());
    let snapshot = dictionary.snapshot();
    assert_eq!(snapshot.bytes(gone).as_ptr(), dictionary.bytes(gone).as_ptr());

    dictionary.reclaim(|marks| marks.string(kept));
    assert_eq!(dictionary.string(b"new"), Some(gone));
    assert_eq!(snapshot.text(gone), "gone");
}

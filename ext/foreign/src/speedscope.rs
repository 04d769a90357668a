//! speedscope's own format, which many profilers write.

use profile::names::{labels, placeholders, types};
use profile::origin::Gap;
use profile::{LabelSetId, Profile, StackId, Values};
use serde::Deserialize;

use crate::draft::{Callee, Draft};
use crate::error::{Error, Result, entry};
use crate::frame::Frame;
use crate::scale::Scale;

const MAX_TYPES: usize = 64;
const OUR_EXPORTER: &str = "datadog-profiling";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct File {
    exporter: Option<String>,
    active_profile_index: Option<f64>,
    shared: Shared,
    profiles: Vec<Part>,
}

#[derive(Deserialize)]
struct Shared {
    frames: Vec<SharedFrame>,
}

#[derive(Deserialize)]
struct SharedFrame {
    name: String,
    file: Option<String>,
    line: Option<i64>,
    /// Only `convert` writes it. The file then starts with that name.
    gem: Option<String>,
}

/// What the format calls a profile. Most writers make one for each thread, and ours one for each sample type.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part {
    r#type: Shape,
    #[serde(default)]
    name: String,
    unit: Unit,
    #[serde(default)]
    start_value: f64,
    #[serde(default)]
    samples: Vec<Vec<u32>>,
    #[serde(default)]
    weights: Vec<f64>,
    #[serde(default)]
    events: Vec<Event>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shape {
    Sampled,
    Evented,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Unit {
    None,
    Bytes,
    Nanoseconds,
    Microseconds,
    Milliseconds,
    Seconds,
}

#[derive(Deserialize)]
struct Event {
    r#type: Step,
    at: f64,
    frame: u32,
}

#[derive(Deserialize)]
enum Step {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

impl SharedFrame {
    fn callee(&self, is_ours: bool, draft: &mut Draft) -> Callee {
        let (name, line) = (&*self.name, self.line.unwrap_or(0));
        let in_gem = self
            .gem
            .as_ref()
            .zip(self.file.as_ref())
            .and_then(|(gem, file)| Some(format!("gem:{gem}:{}", file.strip_prefix(gem)?.strip_prefix('/')?)));
        draft.callee(match in_gem.as_deref().or(self.file.as_deref()).filter(|file| !file.is_empty()) {
            Some(file) => Frame::new(name, file, line),
            None if is_ours && !placeholders::ALL.contains(&name) && !name.starts_with('(') => Frame::c_method(name),
            None => Frame::spelled(name),
        })
    }
}

impl File {
    fn is_by(&self, exporter: &str) -> bool {
        self.exporter.as_ref().is_some_and(|name| name.starts_with(exporter))
    }

    /// Whether the parts are named for sample types. speedscope keeps those names when it saves a file of ours again.
    fn names_types(&self) -> bool {
        let known = [types::CPU_TIME, types::WALL_TIME, types::ALLOC_SAMPLES, types::HEAP_LIVE_SIZE];
        self.is_by(OUR_EXPORTER) || self.profiles.iter().any(|part| known.iter().any(|(name, _)| *name == part.name))
    }

    fn has_fractions(&self) -> bool {
        let mut counted = self.profiles.iter().filter(|part| part.unit == Unit::None);
        counted.any(|part| {
            let times = part.events.iter().map(|event| event.at - part.start_value);
            part.weights.iter().copied().chain(times).any(|number| number.fract() != 0.0)
        })
    }
}

impl Unit {
    /// With the name of the sample type, for a file that does not say what it measures.
    fn scale(self, has_fractions: bool) -> (&'static str, Scale) {
        match self {
            Self::None => (types::SAMPLES.0, Scale::of_counts(has_fractions)),
            Self::Bytes => ("bytes", Scale::BYTES),
            Self::Nanoseconds => (types::TIME.0, Scale::of_time(1.0)),
            Self::Microseconds => (types::TIME.0, Scale::MICROSECONDS),
            Self::Milliseconds => (types::TIME.0, Scale::MILLISECONDS),
            Self::Seconds => (types::TIME.0, Scale::of_time(1e9)),
        }
    }
}

impl Part {
    /// Each stack with its weight, which is 1 if there is no scale.
    fn costs(&self, scale: Option<Scale>, callees: &[Callee], draft: &mut Draft) -> Result<Vec<(StackId, i64)>> {
        match (&self.r#type, scale) {
            (Shape::Evented, Some(scale)) => self.evented(scale, callees, draft),
            (Shape::Sampled, Some(_)) if self.samples.len() != self.weights.len() => {
                let (name, samples, weights) = (&self.name, self.samples.len(), self.weights.len());
                Err(Error::invalid(format!("{samples} samples have {weights} weights in {name:?}")))
            }
            _ => {
                let costs = self.samples.iter().enumerate().map(|(at, frames)| {
                    let stack =
                        draft.stack(frames.iter().map(|&frame| entry(callees, frame as usize, "frame").copied()))?;
                    Ok((stack, scale.map_or(Ok(1), |scale| scale.whole(self.weights[at]))?))
                });
                costs.collect()
            }
        }
    }

    /// As in speedscope, the time in which no frame is open is left out.
    fn evented(&self, scale: Scale, callees: &[Callee], draft: &mut Draft) -> Result<Vec<(StackId, i64)>> {
        let (mut costs, mut open, mut before) = (Vec::new(), Vec::<(u32, StackId)>::new(), 0);
        for (number, event) in self.events.iter().enumerate() {
            let wrong = |fault| Error::invalid(format!("event {number} {fault} in {:?}", self.name));
            let now = scale.whole(event.at - self.start_value).ok().filter(|&now| now >= before);
            let (now, stack) = (now.ok_or_else(|| wrong("is out of order"))?, open.last().map(|&(_, stack)| stack));
            costs.extend(stack.filter(|_| now > before).map(|stack| (stack, now - before)));
            before = now;
            match event.r#type {
                Step::Open => {
                    let callee = *entry(callees, event.frame as usize, "frame")?;
                    open.push((event.frame, draft.call(stack.unwrap_or(StackId::EMPTY), callee)?));
                }
                Step::Close if open.pop().is_some_and(|(frame, _)| frame == event.frame) => {}
                Step::Close => return Err(wrong("closes a frame that is not the last one opened")),
            }
        }
        if open.is_empty() {
            Ok(costs)
        } else {
            Err(Error::invalid(format!("a frame is never closed in {:?}", self.name)))
        }
    }
}

pub fn read(mut file: File) -> Result<Profile> {
    if file.profiles.is_empty() {
        return Err(Error::invalid("it has no profile"));
    }
    let active = file.active_profile_index.map_or(0, |index| index as usize).min(file.profiles.len() - 1);
    file.profiles[..=active].rotate_right(1);
    let (names_types, has_fractions) = (file.names_types(), file.has_fractions());
    // These write each sample as they took it, so their own summaries can be had by counting.
    let counts_samples = file.is_by("rbspy") || file.is_by("py-spy");
    // With `--subprocesses`, rbspy gives each process the weights of all.
    let has_weights = !file.is_by("rbspy") || file.profiles.iter().all(|part| part.samples.len() == part.weights.len());

    let (mut types, mut columns) = (Vec::new(), Vec::new());
    for part in &file.profiles {
        let (name, scale) = part.unit.scale(has_fractions);
        let kind = if has_weights { (if names_types { &part.name } else { name }, scale.unit) } else { types::SAMPLES };
        types.extend((!types.contains(&kind)).then_some(kind));
        if types.len() > MAX_TYPES {
            return Err(Error::refused(format!("has more than {MAX_TYPES} sample types")));
        }
        columns.push((types.iter().position(|known| *known == kind).unwrap_or(0), has_weights.then_some(scale)));
    }
    let count_column = (counts_samples && !types.contains(&types::SAMPLES)).then_some(types.len());
    types.extend(count_column.map(|_| types::SAMPLES));

    let mut draft = Draft::new(&types);
    draft.origin.gaps.extend((!has_weights).then_some(Gap::TimesOfProcesses));
    let is_ours = file.is_by(OUR_EXPORTER);
    let callees: Vec<_> = file.shared.frames.iter().map(|frame| frame.callee(is_ours, &mut draft)).collect();
    for (part, (column, scale)) in file.profiles.iter().zip(columns) {
        let thread = [(labels::THREAD_NAME, &*part.name)];
        let labels = if names_types || part.name.is_empty() { LabelSetId::EMPTY } else { draft.labels(&thread) };
        for (stack, cost) in part.costs(scale, &callees, &mut draft)? {
            let mut values = Values::from_elem(0, types.len());
            values[column] = cost;
            count_column.into_iter().for_each(|column| values[column] = 1);
            draft.add(stack, labels, 0, values)?;
        }
    }
    Ok(draft.finish())
}

//! A cycle as a list of segments, each an edge with the access that it ends in.

use cohesim_protocols::{Order, Scope};
use itertools::Itertools;

use super::relaxation::{CycleError, Relaxation, Word, refuse};

pub(super) const MAX_EDGES: usize = 24;

/// An edge, and how the access at its end is to be made.
#[derive(Clone)]
pub(super) struct Segment {
    pub edge: Relaxation,
    pub access: Option<(Order, Option<Scope>)>,
    pub words: Vec<String>,
}

impl Segment {
    /// Whether `next` fits after this, and none of `given` would do for the two.
    pub fn leads_to(&self, next: &Self, given: &[Self]) -> bool {
        let composed = self
            .edge
            .composed(next.edge)
            .filter(|_| self.access.is_none());
        let would_do = |one: &Self| Some(one.edge) == composed && one.access == next.access;
        self.edge.to_write == next.edge.from_write && !given.iter().any(would_do)
    }
}

pub(super) fn parse_segments(text: &str) -> Result<Vec<Segment>, CycleError> {
    let mut words: Vec<_> = text
        .split([' ', ',', '\t', '\r', '\n'])
        .filter(|word| !word.is_empty())
        .map(|text| Ok((text, Word::read(text)?)))
        .try_collect()?;
    // An order before the first edge belongs to the access at the end of the last.
    let Some(first) = words
        .iter()
        .position(|(_, word)| matches!(word, Word::Relaxation(_)))
    else {
        return refuse("there are no edges; try `PodWR Fre PodWR Fre`");
    };
    words.rotate_left(first);
    let mut segments: Vec<Segment> = Vec::new();
    for (text, word) in words {
        match (word, segments.last_mut()) {
            (Word::Relaxation(edge), _) => segments.push(Segment {
                edge,
                access: None,
                words: vec![text.to_owned()],
            }),
            (Word::Access(order, scope), Some(segment)) if segment.access.is_none() => {
                segment.access = Some((order, scope));
                segment.words.push(text.to_owned());
            }
            _ => {
                return refuse(format!(
                    "`{text}` is a second order for one access; put an edge between them"
                ));
            }
        }
    }
    if segments.len() > MAX_EDGES {
        return refuse(format!(
            "there are more than the limit of {MAX_EDGES} edges; use fewer"
        ));
    }
    Ok(segments)
}

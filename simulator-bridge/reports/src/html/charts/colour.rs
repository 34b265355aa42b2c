//! Colours, and palettes that colour-blind readers can tell apart.

use std::fmt;

/// A colour as `0xRRGGBB`. It displays as in CSS.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Colour(pub u32);

pub const INK: Colour = Colour(0x222222);
pub const WHITE: Colour = Colour(0xffffff);
/// The colour of whatever stays in the background, and has no key of its own in a legend.
pub const GREY: Colour = Colour(0xbbbbbb);
pub const BLUE: Colour = Colour(0x0072b2);
pub const VERMILION: Colour = Colour(0xd55e00);

/// Okabe and Ito's palette, for configurations.
pub const SERIES: [Colour; 8] = [
    BLUE,
    Colour(0xe69f00),
    Colour(0x009e73),
    VERMILION,
    Colour(0x56b4e9),
    Colour(0xcc79a7),
    Colour(0x333333),
    Colour(0xe6d62e),
];

/// Paul Tol's muted palette, for the segments of a stacked bar. Neighbours differ in lightness too.
pub const COMPONENTS: [Colour; 12] = [
    Colour(0xdddddd),
    Colour(0x88ccee),
    Colour(0x332288),
    Colour(0xddcc77),
    Colour(0x117733),
    Colour(0xcc6677),
    Colour(0x882255),
    Colour(0x44aa99),
    Colour(0xaa4499),
    Colour(0x999933),
    Colour(0x333333),
    Colour(0x888888),
];

impl Colour {
    /// A blend from white, at a strength of 0, to this colour, at 1.
    pub fn tint(self, strength: f64) -> Self {
        let blend =
            |channel| (255.0 + (f64::from(channel) - 255.0) * strength.clamp(0.0, 1.0)) as u8;
        let [_, red, green, blue] = self.0.to_be_bytes().map(blend);
        Self(u32::from_be_bytes([0, red, green, blue]))
    }

    /// The colour of text that can be read on this one, by its luma.
    pub fn readable_ink(self) -> Self {
        let [_, red, green, blue] = self.0.to_be_bytes().map(u32::from);
        let luma = 299 * red + 587 * green + 114 * blue;
        if luma > 135_000 { INK } else { WHITE }
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{:06x}", self.0)
    }
}

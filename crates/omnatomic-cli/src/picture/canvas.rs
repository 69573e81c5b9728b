//! The pixels of a chart: a plot, and around it the ticks and their labels.

use super::scale::Scale;
use anyhow::Result;
use embedded_graphics::mono_font::{MonoTextStyle, ascii::FONT_8X13};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Line, PrimitiveStyle, Rectangle};
use embedded_graphics::text::{Alignment, Baseline, Text, TextStyleBuilder};
use std::convert::Infallible;

pub(super) type Colour = [u8; 3];

/// The margins around the plot, in pixels.
const LEFT: usize = 96;
const RIGHT: usize = 128;
const TOP: usize = 20;
const BOTTOM: usize = 36;
const TICK: i32 = 5;
/// The gap before the key of colours, and its width.
const KEY: usize = 18;
const PEN: PrimitiveStyle<Rgb888> = PrimitiveStyle::with_stroke(Rgb888::BLACK, 1);

pub(super) struct Canvas {
    /// The plot's width and height.
    plot: [usize; 2],
    pixels: Vec<Colour>,
}

impl Canvas {
    pub(super) fn new(plot: [usize; 2]) -> Self {
        let pixels = vec![[255; 3]; (LEFT + plot[0] + RIGHT) * (TOP + plot[1] + BOTTOM)];
        Self { plot, pixels }
    }

    /// The point of a place in the plot, which counts from its lower left corner.
    fn point(&self, [x, y]: [usize; 2]) -> Point {
        Point::new((LEFT + x) as i32, (TOP + self.plot[1] - 1 - y) as i32)
    }

    pub(super) fn plot(&mut self, place: [usize; 2], [r, g, b]: Colour) {
        let Ok(()) = Pixel(self.point(place), Rgb888::new(r, g, b)).draw(self);
    }

    /// Draws a box around the plot, with ticks below it and on its left.
    pub(super) fn frame(&mut self, across: Scale, up: Scale) {
        self.outline(0, self.plot[0]);
        for (fraction, label) in across.ticks(self.plot[0] / 100) {
            let place = self.point([along(fraction, self.plot[0]), 0]);
            self.tick(place, Point::new(0, 1), &label);
        }
        self.side_ticks(up, 0, -1);
    }

    /// Draws the colour of each fraction of a scale, right of the plot.
    pub(super) fn key(&mut self, scale: Scale, colour: impl Fn(f64) -> Colour) {
        let (left, height) = (self.plot[0] + KEY, self.plot[1]);
        for y in 0..height {
            let colour = colour(y as f64 / (height - 1) as f64);
            (left..left + KEY).for_each(|x| self.plot([x, y], colour));
        }
        self.outline(left, KEY);
        self.side_ticks(scale, left + KEY - 1, 1);
    }

    fn outline(&mut self, left: usize, width: usize) {
        let corners = [[left, 0], [left + width - 1, self.plot[1] - 1]];
        let [a, b] = corners.map(|corner| self.point(corner));
        let around = Rectangle::with_corners(a, b).offset(1);
        let Ok(()) = around.into_styled(PEN).draw(self);
    }

    fn side_ticks(&mut self, scale: Scale, x: usize, outwards: i32) {
        for (fraction, label) in scale.ticks(self.plot[1] / 60) {
            let place = self.point([x, along(fraction, self.plot[1])]);
            self.tick(place, Point::new(outwards, 0), &label);
        }
    }

    fn tick(&mut self, place: Point, outwards: Point, label: &str) {
        let line = Line::new(place + outwards, place + outwards * TICK);
        let Ok(()) = line.into_styled(PEN).draw(self);
        let (alignment, baseline) = match outwards.x {
            ..0 => (Alignment::Right, Baseline::Middle),
            0 => (Alignment::Center, Baseline::Top),
            1.. => (Alignment::Left, Baseline::Middle),
        };
        let layout = TextStyleBuilder::new()
            .alignment(alignment)
            .baseline(baseline);
        let font = MonoTextStyle::new(&FONT_8X13, Rgb888::BLACK);
        let text =
            Text::with_text_style(label, place + outwards * (2 * TICK), font, layout.build());
        let Ok(_) = text.draw(self);
    }

    pub(super) fn to_png(&self) -> Result<Vec<u8>> {
        encode(
            self.pixels.as_flattened(),
            self.size().width,
            self.size().height,
        )
    }
}

/// The pixel at a fraction of a side.
fn along(fraction: f64, pixels: usize) -> usize {
    ((fraction * pixels as f64) as usize).min(pixels - 1)
}

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        let [width, height] = self.plot;
        Size::new(
            (LEFT + width + RIGHT) as u32,
            (TOP + height + BOTTOM) as u32,
        )
    }
}

impl DrawTarget for Canvas {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I>(&mut self, pixels: I) -> Result<(), Infallible>
    where
        I: IntoIterator<Item = Pixel<Rgb888>>,
    {
        let (whole, width) = (self.bounding_box(), self.size().width as usize);
        for Pixel(point, colour) in pixels {
            if whole.contains(point) {
                self.pixels[point.y as usize * width + point.x as usize] =
                    [colour.r(), colour.g(), colour.b()];
            }
        }
        Ok(())
    }
}

/// A PNG of rows of red, green and blue bytes.
pub(crate) fn encode(pixels: &[u8], width: u32, height: u32) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(file)
}

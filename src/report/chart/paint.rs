//! Draws a laid-out chart with plotters, as SVG or PNG.

use ab_glyph::{Font, point};
use maud::html;
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::Colour;
use super::font::{self, FAMILIES};
use super::layout::{Align, Drawing, Label, Point, Shape};
use crate::units::format::one_line;

/// plotters takes whole coordinates, so it draws this many times larger than the chart is shown.
const DETAIL: f64 = 4.0;
const IN_MEMORY: &str = "drawing into memory cannot fail";

impl Drawing {
    pub fn svg(&self) -> String {
        let (width, height) = self.detailed_size();
        let mut document = String::new();
        let area = SVGBackend::with_string(&mut document, (width, height)).into_drawing_area();
        area.fill(&WHITE).expect(IN_MEMORY);
        self.shapes.iter().for_each(|shape| paint(&area, shape));
        self.labels.iter().for_each(|label| write(&area, label));
        area.present().expect(IN_MEMORY);
        drop(area);

        // plotters' own root element has no room for a title or for a size apart from the view box.
        let content = &document[document.find('>').expect("a root element") + 1..];
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" viewBox="0 0 {width} {height}" stroke-linejoin="round" role="img">{}{content}"#,
            self.width,
            self.height,
            html! { title { (one_line(&self.title)) } }.into_string(),
        )
    }

    /// Twice the size of the SVG, for sharp print and screens.
    pub fn png(&self) -> Vec<u8> {
        let (width, height) = self.detailed_size();
        let mut pixels = vec![u8::MAX; width as usize * height as usize * 3];
        let area = BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area();
        for shape in &self.shapes {
            match shape {
                // plotters' own corners grow spikes where a wide line turns sharply.
                &Shape::Path { ref points, colour, width, dashed: false } if points.len() > 2 => {
                    for pair in points.windows(2) {
                        let points = pair.to_vec();
                        paint(&area, &Shape::Path { points, colour, width, dashed: false });
                        paint(&area, &Shape::Dot { at: pair[1], radius: width / 2.0, colour });
                    }
                }
                _ => paint(&area, shape),
            }
        }
        self.labels.iter().for_each(|label| letter(&area, label));
        drop(area);

        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width / 2, height / 2);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Default);
        let mut writer = encoder.write_header().expect(IN_MEMORY);
        writer.write_image_data(&halve(&pixels, width as usize * 3)).expect(IN_MEMORY);
        writer.finish().expect(IN_MEMORY);
        file
    }

    fn detailed_size(&self) -> (u32, u32) {
        ((self.width * DETAIL) as u32, (self.height * DETAIL) as u32)
    }
}

fn detailed((x, y): Point) -> (i32, i32) {
    ((x * DETAIL).round() as i32, (y * DETAIL).round() as i32)
}

fn rgb(Colour(red, green, blue): Colour) -> RGBColor {
    RGBColor(red, green, blue)
}

fn paint<Backend: DrawingBackend>(area: &DrawingArea<Backend, Shift>, shape: &Shape) {
    let all = |points: &[Point]| points.iter().copied().map(detailed).collect::<Vec<_>>();
    match *shape {
        Shape::Block { area: block, colour } => {
            let corners = [(block.left, block.top), (block.right, block.bottom)].map(detailed);
            area.draw(&Rectangle::new(corners, rgb(colour).filled()))
        }
        Shape::Path { ref points, colour, width, dashed } => {
            let style = rgb(colour).stroke_width((width * DETAIL) as u32);
            if dashed {
                area.draw(&DashedPathElement::new(all(points), 7.0 * DETAIL, 5.0 * DETAIL, style))
            } else {
                area.draw(&PathElement::new(all(points), style))
            }
        }
        Shape::Tint { ref points, colour } => {
            area.draw(&Polygon::new(all(points), rgb(colour).mix(0.25)))
        }
        Shape::Dot { at, radius, colour } => {
            area.draw(&Circle::new(detailed(at), radius * DETAIL, rgb(colour).filled()))
        }
    }
    .expect(IN_MEMORY);
}

fn write(area: &DrawingArea<SVGBackend, Shift>, label: &Label) {
    /// plotters divides a font's size by this.
    const SIZE_PER_EM: f64 = 1.24;
    let weight = if label.face.bold { FontStyle::Bold } else { FontStyle::Normal };
    let align = match label.align {
        Align::Left => HPos::Left,
        Align::Centre => HPos::Center,
        Align::Right => HPos::Right,
    };
    let style = FontDesc::new(FAMILIES.into(), label.face.size * DETAIL * SIZE_PER_EM, weight)
        .color(&rgb(label.colour))
        .pos(Pos::new(align, VPos::Center));
    area.draw_text(&label.text, &style, detailed(label.at)).expect(IN_MEMORY);
}

/// plotters' own lettering spaces characters unevenly, and cannot turn to a second font.
fn letter(area: &DrawingArea<BitMapBackend, Shift>, label: &Label) {
    let face = label.face;
    let width: f64 = label.text.chars().map(|character| face.advance(character)).sum();
    let mut pen = (label.at.0 - width * label.align.share(), label.at.1 + face.size * 0.27);
    for character in label.text.chars() {
        let embedded = face.embedded();
        let lacking = embedded.glyph_id(character).0 == 0;
        match lacking.then(|| font::installed_with(character)).flatten() {
            Some(installed) => stamp(area, installed, character, pen, label),
            None => stamp(area, embedded, character, pen, label),
        }
        pen.0 += face.advance(character);
    }
}

fn stamp(
    area: &DrawingArea<BitMapBackend, Shift>,
    font: &impl Font,
    character: char,
    pen: Point,
    label: &Label,
) {
    let em = (label.face.size * DETAIL) as f32;
    let scale = em * font.height_unscaled() / font.units_per_em().unwrap_or(1.0);
    let position = point((pen.0 * DETAIL) as f32, (pen.1 * DETAIL) as f32);
    let glyph = font.glyph_id(character).with_scale_and_position(scale, position);
    let Some(outline) = font.outline_glyph(glyph) else { return };
    let corner = outline.px_bounds().min;
    outline.draw(|x, y, coverage| {
        let pixel = (corner.x as i32 + x as i32, corner.y as i32 + y as i32);
        area.draw_pixel(pixel, &rgb(label.colour).mix(coverage.into())).expect(IN_MEMORY);
    });
}

/// Averages each two by two pixels, which smooths the edges that plotters leaves jagged.
fn halve(pixels: &[u8], row_bytes: usize) -> Vec<u8> {
    let mut half = Vec::with_capacity(pixels.len() / 4);
    for rows in pixels.chunks_exact(row_bytes * 2) {
        let (upper, lower) = rows.split_at(row_bytes);
        for (a, b) in upper.chunks_exact(6).zip(lower.chunks_exact(6)) {
            for i in 0..3 {
                let sum = a[i] as u16 + a[i + 3] as u16 + b[i] as u16 + b[i + 3] as u16;
                half.push((sum / 4) as u8);
            }
        }
    }
    half
}

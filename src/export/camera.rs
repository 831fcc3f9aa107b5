//! Moving over a still picture: a wide, a medium and a close shot.

use anyhow::Result;
use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};
use image::{GrayImage, Luma, RgbImage};

/// Of a frame, in pixels. It has the painter's shape.
pub const WIDTH: u32 = 1024;
pub const HEIGHT: u32 = 512;

/// The share of the widest view that is seen, and where that lies in the room left, from 0 to 1.
#[derive(Clone, Copy)]
struct View {
    size: f64,
    x: f64,
    y: f64,
}

const fn view(size: f64, x: f64, y: f64) -> View {
    View { size, x, y }
}

/// Each shot's first and last view. The nearer ones keep high, where faces are.
const SHOTS: [[View; 2]; 3] = [
    [view(1.0, 0.5, 0.5), view(0.92, 0.5, 0.4)],
    [view(0.74, 0.15, 0.35), view(0.72, 0.85, 0.3)],
    [view(0.58, 0.56, 0.25), view(0.5, 0.46, 0.2)],
];

/// It works in the video's own planes, which have half the bytes of RGB.
pub struct Camera {
    /// Y, Cb and Cr, as BT.709 in the limited range, each at the picture's size.
    planes: [GrayImage; 3],
    resizer: Resizer,
}

impl Camera {
    pub fn on(picture: &RgbImage) -> Self {
        let weights = [
            [0.1826, 0.6142, 0.0620, 16.5],
            [-0.1006, -0.3386, 0.4392, 128.5],
            [0.4392, -0.3989, -0.0403, 128.5],
        ];
        let plane = |[r, g, b, base]: [f32; 4]| {
            GrayImage::from_fn(picture.width(), picture.height(), |x, y| {
                let [red, green, blue] = picture.get_pixel(x, y).0.map(f32::from);
                Luma([(r * red + g * green + b * blue + base) as u8])
            })
        };
        Self {
            planes: weights.map(plane),
            resizer: Resizer::new(),
        }
    }

    /// A YUV 4:2:0 frame of `shot`, from 0, at `progress` from 0 to 1. `light` fades it from black.
    pub fn frame(
        &mut self,
        shot: usize,
        progress: f64,
        is_mirrored: bool,
        light: f32,
    ) -> Result<Vec<u8>> {
        let ([from, to], (width, height)) = (SHOTS[shot], self.planes[0].dimensions());
        let between = |from: f64, to: f64| from + (to - from) * progress;
        let (x, y) = (between(from.x, to.x), between(from.y, to.y));
        // Of a picture of another shape, the widest view is the largest part that fills the frame.
        let across = f64::from(width).min(f64::from(height * WIDTH) / f64::from(HEIGHT))
            * between(from.size, to.size)
            * 0.9999;
        let down = across * f64::from(HEIGHT) / f64::from(WIDTH);
        let left = (f64::from(width) - across) * if is_mirrored { 1.0 - x } else { x };
        let options = ResizeOptions::new()
            .resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom))
            .crop(left, (f64::from(height) - down) * y, across, down);
        let mut frame = Vec::new();
        for (plane, (scale, black)) in self.planes.iter().zip([(1, 16.0), (2, 128.0), (2, 128.0)]) {
            let mut seen = Image::new(WIDTH / scale, HEIGHT / scale, PixelType::U8);
            self.resizer.resize(
                &ImageRef::new(width, height, plane, PixelType::U8)?,
                &mut seen,
                &options,
            )?;
            if light < 1.0 {
                seen.buffer_mut()
                    .iter_mut()
                    .for_each(|value| *value = (black + (f32::from(*value) - black) * light) as u8);
            }
            frame.extend(seen.buffer());
        }
        Ok(frame)
    }
}

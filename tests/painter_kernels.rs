//! Each CPU kernel against candle's own ops, at sizes that leave partial tiles, strips and panels.

use std::collections::HashMap;

use candle_core::{DType, Device, Result, Tensor};
use candle_nn::VarBuilder;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use talewright::infer::kernels::{
    Activation, Conv, Geometry, GroupNorm, LayerNorm, Mask, attention, join_channels, stock,
};

fn random(rng: &mut ChaCha8Rng, shape: &[usize]) -> Tensor {
    let values = (0..shape.iter().product::<usize>()).map(|_| rng.random_range(-1.0..1.0f32));
    Tensor::from_vec(values.collect(), shape, &Device::Cpu).unwrap()
}

fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

/// The tolerance is a share of the largest expected value.
#[track_caller]
fn assert_close(ours: &Tensor, expected: &Tensor, tolerance: f32) {
    assert_eq!(ours.dims(), expected.dims());
    let limit = tolerance
        * values(expected)
            .iter()
            .fold(0.0, |largest, x| x.abs().max(largest));
    for (index, (a, b)) in values(ours).into_iter().zip(values(expected)).enumerate() {
        assert!(
            (a - b).abs() <= limit,
            "{a} is not {b}, at {index} of {:?}",
            ours.dims()
        );
    }
}

#[test]
fn convolutions_match_by_either_method() -> Result<()> {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let patches = Geometry {
        kernel: [4, 4],
        stride: 4,
        ..Geometry::POINT
    };
    let sequence = Geometry {
        kernel: [1, 7],
        padding: [0, 3],
        ..Geometry::POINT
    };
    let unpadded = Geometry {
        padding: [0, 0],
        ..Geometry::SAME
    };
    let cases = [
        (Geometry::POINT, [1, 1, 1], 1),
        (Geometry::POINT, [2, 77, 703], 150),
        (Geometry::SAME, [19, 31, 4], 64),
        (Geometry::SAME, [19, 31, 64], 3),
        (Geometry::SAME, [33, 35, 336], 83),
        (Geometry::HALVE, [9, 14, 32], 17),
        (Geometry::DOUBLE, [7, 9, 16], 65),
        (Geometry::DOUBLE, [4, 8, 176], 40),
        (Geometry::DOUBLE, [5, 3, 48], 64),
        (unpadded, [9, 11, 16], 16),
        (patches, [12, 18, 3], 24),
        (sequence, [1, 1301, 20], 70),
    ];
    for (geometry, shape, outputs) in cases {
        let (x, bias) = (random(rng, &shape), random(rng, &[outputs]));
        let weight = random(
            rng,
            &[outputs, shape[2], geometry.kernel[0], geometry.kernel[1]],
        );
        let expected = stock::conv(&x, &stock::channels_last(&weight)?, &bias, geometry)?;
        let conv = Conv::new(&weight, Some(bias), geometry)?;
        assert_close(&conv.forward(&x)?, &expected, 1e-5);
        assert_close(&conv.tuned_for(usize::MAX).forward(&x)?, &expected, 1e-4);
    }
    Ok(())
}

#[test]
fn residuals_activations_and_gates_match() -> Result<()> {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    let (x, other) = (random(rng, &[6, 7, 16]), random(rng, &[6, 7, 70]));
    let (weight, bias) = (random(rng, &[70, 16, 3, 3]), random(rng, &[70]));
    let sums = stock::conv(&x, &stock::channels_last(&weight)?, &bias, Geometry::SAME)?;
    for activation in [
        Activation::Relu,
        Activation::Silu,
        Activation::Gelu,
        Activation::QuickGelu,
    ] {
        for (pixels, tolerance) in [(0, 2e-6), (usize::MAX, 1e-4)] {
            let conv = Conv::new(&weight, Some(bias.clone()), Geometry::SAME)?;
            let conv = conv.tuned_for(pixels).then(activation);
            let added = stock::finish(sums.clone(), Some(&other), Some(activation), None)?;
            let gated = stock::finish(sums.clone(), None, Some(activation), Some(&other))?;
            assert_close(&conv.forward_plus(&x, &other)?, &added, tolerance);
            assert_close(&conv.forward_times(&x, &other)?, &gated, tolerance);
            assert!(
                values(&conv.forward(&(&x * f64::NAN)?)?)
                    .iter()
                    .all(|x| x.is_nan())
            );
        }
    }
    Ok(())
}

#[test]
fn norms_match_on_values_far_from_zero() -> Result<()> {
    let rng = &mut ChaCha8Rng::seed_from_u64(3);
    let x = random(rng, &[9, 15, 60]).broadcast_add(&(random(rng, &[60]) + 5.0)?)?;
    let (weight, bias) = (random(rng, &[60]), random(rng, &[60]));
    let tensors = HashMap::from([
        ("weight".into(), weight.clone()),
        ("bias".into(), bias.clone()),
    ]);
    let vb = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);

    let ours = LayerNorm::load(vb.clone(), 60, 0.01)?.forward(&x)?;
    assert_close(&ours, &stock::layer_norm(&x, &weight, &bias, 0.01)?, 1e-4);

    let ours = GroupNorm::load(vb, 60, 6, 0.01)?
        .then(Activation::Silu)
        .forward(&x)?;
    assert_close(
        &ours,
        &stock::group_norm(&x, &weight, &bias, 6, 0.01)?.silu()?,
        1e-5,
    );
    Ok(())
}

#[test]
fn attention_matches() -> Result<()> {
    let rng = &mut ChaCha8Rng::seed_from_u64(4);
    let cases = [
        (1, 1, 1, 4, 1, Mask::All),
        (3, 77, 77, 24, 3, Mask::Causal),
        (1, 101, 385, 160, 2, Mask::All),
        (2, 128, 64, 160, 1, Mask::All),
    ];
    for (batch, queries, keys, channels, heads, mask) in cases {
        let q = (random(rng, &[batch, queries, channels]) * 10.0)?;
        let [k, v] = [(); 2].map(|()| random(rng, &[batch, keys, channels]));
        let expected = stock::attention(&q, &k, &v, heads, mask)?;
        assert_close(&attention(&q, &k, &v, heads, mask)?, &expected, 2e-5);
    }
    Ok(())
}

#[test]
fn views_are_read_from_their_own_offsets() -> Result<()> {
    let rng = &mut ChaCha8Rng::seed_from_u64(5);
    let a = random(rng, &[9, 5, 3]).narrow(0, 2, 5)?;
    let b = random(rng, &[7, 5, 5]).transpose(0, 2)?;
    assert_close(&join_channels(&a, &b)?, &Tensor::cat(&[a, b], 2)?, 0.0);
    Ok(())
}

#[test]
fn shapes_that_do_not_fit_are_errors() -> Result<()> {
    let rng = &mut ChaCha8Rng::seed_from_u64(6);
    let (weight, x) = (random(rng, &[8, 4, 3, 3]), random(rng, &[5, 5, 4]));
    let conv = Conv::new(&weight, None, Geometry::SAME)?;
    assert!(Conv::new(&weight, None, Geometry::POINT).is_err());
    assert!(conv.forward(&random(rng, &[5, 5, 3])).is_err());
    assert!(conv.forward_plus(&x, &x).is_err());
    assert!(attention(&x, &x, &x, 3, Mask::All).is_err());
    assert!(attention(&x, &x, &x, 0, Mask::All).is_err());
    Ok(())
}

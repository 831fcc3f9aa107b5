use candle_core::Device;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::*;

fn random(rng: &mut ChaCha8Rng, shape: &[usize]) -> Tensor {
    let values = (0..shape.iter().product()).map(|_: usize| rng.random_range(-1f32..2.0));
    Tensor::from_vec(values.collect(), shape, &Device::Cpu).unwrap()
}

fn relative_error(ours: &Tensor, theirs: &Tensor) -> f32 {
    let largest = |x: &Tensor| x.abs()?.max_all()?.to_scalar::<f32>();
    largest(&(ours - theirs).unwrap()).unwrap() / largest(theirs).unwrap()
}

/// Time, inputs, outputs, kernel, padding, stride, dilation.
const CASES: [[usize; 7]; 10] = [
    [1, 128, 200, 1, 0, 1, 1],
    [9, 1, 1, 3, 1, 2, 1],
    [701, 22, 70, 12, 3, 6, 1],
    [101, 300, 65, 3, 1, 1, 1],
    [23, 300, 8, 5, 4, 1, 2],
    [2, 32, 32, 11, 25, 1, 5],
    [503, 32, 128, 11, 25, 1, 5],
    [481, 64, 22, 7, 9, 1, 3],
    [300, 19, 5, 4, 3, 1, 1],
    [260, 16, 16, 3, 0, 1, 7],
];

#[test]
fn custom_ops_match_stock_ops() {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    for case @ [time, inputs, outputs, kernel, padding, stride, dilation] in CASES {
        let config = Config {
            padding,
            stride,
            dilation,
        };
        let (weight, bias) = (
            random(rng, &[outputs, inputs, kernel]),
            random(rng, &[outputs]),
        );
        let ours = Conv1d::new(&weight, bias.clone(), config).unwrap();
        let stock = Conv1d {
            geometry: ours.geometry,
            weights: Weights::Stock(weight),
            bias,
        };
        // A view with an offset, as the model's slices are.
        let x = random(rng, &[time + 1, inputs]).narrow(0, 1, time).unwrap();
        let residual = random(rng, stock.forward(&x).unwrap().dims());
        let alpha = (random(rng, &[inputs]).powf(3.0).unwrap() + 1e-4).unwrap();
        let norm = InstanceNorm {
            gain: random(rng, &[inputs]),
            bias: random(rng, &[inputs]),
        };
        let snake = Prelude {
            norm: Some(norm),
            activation: Activation::Snake(&alpha),
        };
        for prelude in [Prelude::default(), Activation::LeakyRelu(0.2).into(), snake] {
            for residual in [None, Some(&residual)] {
                let run = |conv: &Conv1d| conv.fused(&x, &prelude, residual).unwrap();
                let error = relative_error(&run(&ours), &run(&stock));
                assert!(error < 5e-5, "{case:?}: {error}");
            }
        }
    }
}

#[test]
fn shapes_that_do_not_fit_are_errors() {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    let weight = random(rng, &[4, 8, 3]);
    assert!(Conv1d::new(&weight, random(rng, &[5]), Config::default()).is_err());
    let conv = Conv1d::new(&weight, random(rng, &[4]), Config::default()).unwrap();
    assert!(conv.forward(&random(rng, &[10, 7])).is_err());
    assert!(conv.forward(&random(rng, &[2, 8])).is_err());
    let (x, wrong) = (random(rng, &[10, 8]), random(rng, &[10, 4]));
    assert!(conv.fused(&x, &Prelude::default(), Some(&wrong)).is_err());
    let alpha = random(rng, &[7]);
    assert!(
        conv.fused(&x, &Activation::Snake(&alpha).into(), None)
            .is_err()
    );
}

//! Reads weights out of an ONNX file. The graph is never run.
//!
//! Exporters rename the weights that they fold, but name nodes after the modules that they came
//! from. So a weight is found as an input of its node, such as input 1 of `/decoder/conv1/Conv`.

use std::{collections::HashMap, fs::File, path::Path};

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor};
use memmap2::Mmap;
use prost::{Message, bytes::Bytes};

// The few fields of onnx.proto that are needed.

#[derive(Message)]
struct ModelProto {
    #[prost(message, optional, tag = "7")]
    graph: Option<GraphProto>,
}

#[derive(Message)]
struct GraphProto {
    #[prost(message, repeated, tag = "1")]
    node: Vec<NodeProto>,
    #[prost(message, repeated, tag = "5")]
    initializer: Vec<TensorProto>,
}

#[derive(Message)]
struct NodeProto {
    #[prost(string, repeated, tag = "1")]
    input: Vec<String>,
    #[prost(string, tag = "3")]
    name: String,
    #[prost(message, repeated, tag = "5")]
    attribute: Vec<AttributeProto>,
}

#[derive(Message)]
struct AttributeProto {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(int64, repeated, tag = "8")]
    ints: Vec<i64>,
}

#[derive(Message)]
struct TensorProto {
    #[prost(uint64, repeated, tag = "1")]
    dims: Vec<u64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(string, tag = "8")]
    name: String,
    /// A view of the mapped file, not a copy.
    #[prost(bytes = "bytes", tag = "9")]
    raw_data: Bytes,
}

const FLOAT: i32 = 1;

pub struct Graph {
    nodes: HashMap<String, NodeProto>,
    weights: HashMap<String, TensorProto>,
    device: Device,
}

impl Graph {
    /// Weights are put on `device` as they are asked for.
    pub fn open(path: &Path, device: &Device) -> Result<Self> {
        // SAFETY: the map is only read, and only while a model loads; nothing edits a model file.
        let map = unsafe { Mmap::map(&File::open(path)?)? };
        let model = ModelProto::decode(Bytes::from_owner(map));
        let graph = model.ok().and_then(|model| model.graph);
        let graph = graph.context("the file is cut off, or is not an ONNX model")?;
        Ok(Self {
            nodes: graph
                .node
                .into_iter()
                .map(|node| (node.name.clone(), node))
                .collect(),
            weights: graph
                .initializer
                .into_iter()
                .map(|w| (w.name.clone(), w))
                .collect(),
            device: device.clone(),
        })
    }

    pub fn root(&self) -> Scope<'_> {
        Scope {
            graph: self,
            path: String::new(),
        }
    }
}

/// A path in the graph: a module, or one node.
pub struct Scope<'a> {
    graph: &'a Graph,
    path: String,
}

impl Scope<'_> {
    pub fn at(&self, name: impl std::fmt::Display) -> Self {
        Self {
            graph: self.graph,
            path: format!("{}/{name}", self.path),
        }
    }

    fn node(&self) -> Result<&NodeProto> {
        let node = self.graph.nodes.get(&self.path);
        node.with_context(|| format!("the model has no node {}", self.path))
    }

    pub fn exists(&self) -> bool {
        self.node().is_ok()
    }

    pub fn has_input(&self, index: usize) -> Result<bool> {
        Ok(index < self.node()?.input.len())
    }

    /// The f32 weight that is this node's input `index`.
    pub fn weight(&self, index: usize) -> Result<Tensor> {
        let weight = self
            .node()?
            .input
            .get(index)
            .and_then(|name| self.graph.weights.get(name));
        let weight = weight.with_context(|| format!("{} has no weight {index}", self.path))?;
        ensure!(weight.data_type == FLOAT, "{} is not f32", weight.name);
        let bytes = weight
            .dims
            .iter()
            .try_fold(4u64, |size, &dim| size.checked_mul(dim));
        ensure!(
            bytes == Some(weight.raw_data.len() as u64),
            "{} is damaged",
            weight.name
        );
        let dims: Vec<usize> = weight.dims.iter().map(|&dim| dim as usize).collect();
        Ok(Tensor::from_raw_buffer(
            &weight.raw_data,
            DType::F32,
            &dims,
            &self.graph.device,
        )?)
    }

    /// The first value of one of this node's lists, such as `strides`.
    pub fn attribute(&self, name: &str) -> Result<usize> {
        let attribute = self
            .node()?
            .attribute
            .iter()
            .find(|attribute| attribute.name == name);
        let value = attribute.and_then(|attribute| u16::try_from(*attribute.ints.first()?).ok());
        value
            .map(usize::from)
            .with_context(|| format!("{} has no usable {name}", self.path))
    }
}

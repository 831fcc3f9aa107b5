//! `scripts/play` picks a build by the tools that answer on the machine.
#![cfg(target_os = "linux")]

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// The feature and the advice, where only `tools` exist, each with what it prints.
fn pick(tools: &[(&str, &str)]) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, answer) in tools {
        let tool = folder.path().join(name);
        std::fs::write(&tool, format!("#!/bin/sh\necho {answer}\n")).unwrap();
        std::fs::set_permissions(tool, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let script = r#"source scripts/prepare.sh && ln -s "$(command -v grep)" "$(command -v uname)" "$0" && PATH=$0 && gpu_feature"#;
    let mut bash = Command::new("bash");
    let output = bash
        .args(["-c", script])
        .arg(folder.path())
        .env_remove("TALEWRIGHT_GPU")
        .output()
        .unwrap();
    [output.stdout, output.stderr]
        .map(|text| String::from_utf8(text).unwrap().trim().to_owned())
        .into()
}

#[test]
fn a_gpu_is_used_if_it_can_be_built_for() {
    let (nvidia, nvcc) = (("nvidia-smi", "GPU 0"), ("nvcc", ""));
    let [discrete, built_in] = ["DISCRETE_GPU", "INTEGRATED_GPU"]
        .map(|kind| [("vulkaninfo", kind), ("glslc", ""), ("pkg-config", "")]);
    let cases = [
        (vec![], "none", false),
        (vec![nvcc], "none", false),
        (vec![nvidia], "none", true),
        ([&discrete[..], &[nvidia, nvcc]].concat(), "cuda", false),
        ([&discrete[..], &[nvidia]].concat(), "vulkan", false),
        (discrete[..1].to_vec(), "none", true),
        (built_in.to_vec(), "none", false),
    ];
    for (tools, expected, has_advice) in cases {
        let (feature, advice) = pick(&tools);
        assert_eq!(
            (&*feature, advice.contains("hardware.md")),
            (expected, has_advice),
            "{tools:?}"
        );
    }
}

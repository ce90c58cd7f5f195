//! Finding the cluster, as kubectl does.

use std::path::Path;

use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use super::{ConnectError, describe};

pub async fn load(file: Option<&Path>, context: Option<&str>) -> Result<Config, ConnectError> {
    let options = KubeConfigOptions { context: context.map(Into::into), ..KubeConfigOptions::default() };
    let loaded = match (file, context) {
        (Some(path), _) => {
            let unusable = |error| format!("cannot use {}: {}", path.display(), describe(&error));
            let file = Kubeconfig::read_from(path).map_err(unusable)?;
            Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)
        }
        (None, Some(context)) => Config::from_kubeconfig(&options)
            .await
            .map_err(|error| format!("cannot use the context {context:?}: {}", describe(&error))),
        (None, None) => Config::infer()
            .await
            .map_err(|error| format!("found no cluster, so pass --kubeconfig: {}", describe(&error))),
    };
    Ok(loaded?)
}

/// Why no client could be made. The TLS library blames the key for a certificate that it cannot read.
pub fn explain(error: &kube::Error) -> String {
    let cause = describe(error);
    match cause.contains("UnsupportedCertVersion") {
        true => "the kubeconfig's client certificate is X.509 version 1, as MicroK8s issues it, and Trellis needs \
                 version 3. Use a kubeconfig with a token (`kubectl create token`), or sign the certificate again \
                 with an extension, such as extendedKeyUsage=clientAuth"
            .into(),
        false => cause,
    }
}

//! Finding the parents in the files that `check` and `render` are given.

mod files;
mod objects;

pub use self::{
    files::{InputFiles, Piece, decode},
    objects::{Found, objects},
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::yaml;

    #[test]
    fn encodings_are_recognised() {
        let utf16 =
            |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        let text = "\u{feff}a: ä\r\n";
        for bytes in [
            text.into(),
            utf16(text, u16::to_le_bytes),
            utf16(text, u16::to_be_bytes),
            utf16("a: ä\r", u16::to_le_bytes),
        ] {
            assert_eq!(decode(bytes).unwrap(), "a: ä\n");
        }
        assert_eq!(
            decode(b"a: 1\nb: \xe4".into()).unwrap_err().0,
            "line 2 is not valid UTF-8: save the file as UTF-8"
        );
    }

    #[test]
    fn a_garbled_type_never_passes_as_another_kind() {
        let found = |text: &str| {
            objects(&crate::config::Config::default().catalog(), yaml::parse(text).unwrap().remove(0).value)
                .remove(0)
                .1
        };
        for header in [
            "apiVersion: core.gardener.cloud/v1beta1, kind: Ｓｈｏｏｔ",
            "apiVersion: core.gardener.cloud/v1beta1, kind: shoots",
            "apiVersion: core.gardner.cloud/v1beta1, kind: Shoot",
            "kind: Shoot",
        ] {
            assert!(matches!(found(&format!("{{{header}}}")), Found::Misspelt { .. }), "{header}");
        }
        assert!(matches!(found("{apiVersion: core.gardener.cloud/v1beta1, kind: Seed}"), Found::Other(_)));
        assert!(matches!(found("{apiVersion: project.openshift.io/v1, kind: Project}"), Found::Other(_)));
        assert!(matches!(
            found("{apiVersion: core.gardener.cloud/v1beta1, kind: ShootList, items: [{}]}"),
            Found::Parent(..)
        ));
    }
}

//! What a container log's path says of where it is from.

/// Each is `None` where the path does not tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Names<'a> {
    pub namespace: Option<&'a str>,
    pub pod: Option<&'a str>,
    pub container: Option<&'a str>,
}

impl<'a> Names<'a> {
    pub(crate) fn of(path: &'a str) -> Self {
        let mut parts = path.rsplit('/');
        let [file, folder, parent] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        // Rotation adds to the ending.
        let stem = file.rsplit_once(".log").map_or("", |(stem, _)| stem);
        let is_id = |id: &str| id.len() >= 12 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let all = |namespace, pod, container| Self { namespace: Some(namespace), pod: Some(pod), container };
        if let Some([namespace, pod, _uid]) = thirds(parent).filter(|_| stem.parse::<u32>().is_ok()) {
            // /var/log/pods/NAMESPACE_POD_UID/CONTAINER/0.log
            all(namespace, pod, Some(folder))
        } else if let Some([pod, namespace, rest]) = thirds(stem)
            && let Some((container, _)) = rest.rsplit_once('-').filter(|(_, id)| is_id(id))
        {
            // /var/log/containers/POD_NAMESPACE_CONTAINER-ID.log
            all(namespace, pod, Some(container))
        } else {
            // /var/lib/docker/containers/ID/ID-json.log
            Self { container: stem.strip_suffix("-json").filter(|id| is_id(id)), ..Self::default() }
        }
    }
}

/// Kubernetes allows no underscore in a name.
fn thirds(text: &str) -> Option<[&str; 3]> {
    text.split('_').collect::<Vec<_>>().try_into().ok()
}

//! Hearing from the kernel what has changed in a folder.

use std::ffi::OsString;

/// What happened to a name in a watched folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only inotify tells of changes"))]
pub(super) enum Change {
    Written,
    /// Its owner, mode or times were set.
    Touched,
    Created,
    MovedIn,
    MovedOut,
    Deleted,
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only inotify tells of changes"))]
pub(super) enum Notice {
    File {
        watch: i32,
        name: OsString,
        change: Change,
    },
    /// A folder inside a watched one came or went.
    Subfolder,
    /// A watched folder was moved or deleted.
    Folder,
    /// The kernel's queue ran over.
    Missed,
}

#[cfg(target_os = "linux")]
pub(super) use inotify::Watcher;
#[cfg(not(target_os = "linux"))]
pub(super) use missing::Watcher;

#[cfg(target_os = "linux")]
mod inotify {
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

    use super::{Change, Notice};

    /// The kernel's default queue, so that one call can empty it.
    const MOST_NOTICES: usize = 16_384;
    /// File systems that other hosts can write to unheard: NFS, SMB, CIFS, SMB2, FUSE, 9P, Ceph and VirtualBox's.
    const SHARED: [u32; 8] =
        [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x6573_5546, 0x0102_1997, 0x00c3_6400, 0x786f_4256];
    const CHANGES: [(ReadFlags, Change); 6] = [
        (ReadFlags::MODIFY, Change::Written),
        (ReadFlags::ATTRIB, Change::Touched),
        (ReadFlags::CREATE, Change::Created),
        (ReadFlags::MOVED_TO, Change::MovedIn),
        (ReadFlags::MOVED_FROM, Change::MovedOut),
        (ReadFlags::DELETE, Change::Deleted),
    ];

    /// One inotify instance, with a watch for each folder and none for a file.
    pub(in crate::follow) struct Watcher(OwnedFd);

    impl Watcher {
        pub(in crate::follow) fn new() -> Option<Self> {
            inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok().map(Self)
        }

        /// `None` if the folder must be polled. Writes are heard of only if it `has_files` to follow.
        pub(in crate::follow) fn add(&self, folder: &Path, has_files: bool) -> Option<i32> {
            if SHARED.contains(&(rustix::fs::statfs(folder).ok()?.f_type as u32)) {
                return None;
            }
            let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MOVE_SELF;
            let writes = if has_files { WatchFlags::MODIFY | WatchFlags::ATTRIB } else { WatchFlags::empty() };
            // Without `EXCL_UNLINK`, a write to a deleted file would pass for one to the file that took its name.
            inotify::add_watch(&self.0, folder, names | writes | WatchFlags::EXCL_UNLINK | WatchFlags::MASK_ADD).ok()
        }

        pub(in crate::follow) fn remove(&self, watch: i32) {
            // The kernel has already dropped the watch of a folder that was deleted.
            inotify::remove_watch(&self.0, watch).ok();
        }

        pub(in crate::follow) fn has_news(&self) -> bool {
            rustix::io::ioctl_fionread(&self.0) != Ok(0)
        }

        pub(in crate::follow) fn drain(&self) -> Vec<Notice> {
            let mut buffer = [MaybeUninit::uninit(); 16 << 10];
            let (mut reader, mut notices) = (Reader::new(&self.0, &mut buffer), Vec::new());
            while let Ok(event) = reader.next() {
                let change = CHANGES.iter().find(|(flag, _)| event.events().contains(*flag));
                notices.push(match (event.file_name(), change) {
                    _ if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => Notice::Missed,
                    (Some(name), Some(&(_, change))) if !event.events().contains(ReadFlags::ISDIR) => {
                        Notice::File { watch: event.wd(), name: OsStr::from_bytes(name.to_bytes()).into(), change }
                    }
                    (Some(_), _) => Notice::Subfolder,
                    (None, _) => Notice::Folder,
                });
                if notices.len() > MOST_NOTICES && reader.is_buffer_empty() {
                    break;
                }
            }
            notices
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod missing {
    use std::path::Path;

    use super::Notice;

    pub(in crate::follow) enum Watcher {}

    impl Watcher {
        pub(in crate::follow) fn new() -> Option<Self> {
            None
        }

        pub(in crate::follow) fn add(&self, _: &Path, _: bool) -> Option<i32> {
            match *self {}
        }

        pub(in crate::follow) fn remove(&self, _: i32) {
            match *self {}
        }

        pub(in crate::follow) fn has_news(&self) -> bool {
            match *self {}
        }

        pub(in crate::follow) fn drain(&self) -> Vec<Notice> {
            match *self {}
        }
    }
}

//! Other machines: a link to each host, whose agents it puts on this floor, and the far end of others' links.
//!
//! A host is not trusted. All that it sends is bounded in `wire` and `receiver`, made inert in `inert`, and given
//! names and ids of its own in `origin`.

mod ask;
mod attention;
mod connect;
mod diagnosis;
mod feature;
mod forward;
mod guest;
mod inert;
mod keeper;
mod link;
mod news;
mod origin;
mod queries;
mod receiver;
mod replies;
mod report;
mod route;
mod rows;
mod send_keys;
mod sends;
mod session;
mod transport;
mod visits;
mod wire;

pub use feature::Hosts;
pub use keeper::OpenMail;

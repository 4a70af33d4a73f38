mod mux;
mod writer;

fn main() {}

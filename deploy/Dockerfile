# From the repository's root: docker build -f deploy/Dockerfile -t jlume .
FROM rust:1-slim-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --release --locked

FROM gcr.io/distroless/cc-debian12
COPY --from=build /source/target/release/jlume /usr/bin/jlume
VOLUME /var/lib/jlume
EXPOSE 7433
CMD ["jlume", "serve", "--data-dir", "/var/lib/jlume"]

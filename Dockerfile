FROM rust:1.95-bookworm AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --locked --release --package weir && cp target/release/weir /weir

# There is no Java in it, so `weir demo` needs --brokers.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/weir weir
COPY --from=build /weir /usr/local/bin/weir
USER 10001
WORKDIR /var/lib/weir
ENV WEIR_LISTEN=0.0.0.0:8082 WEIR_DATA_DIR=/var/lib/weir
EXPOSE 8082
HEALTHCHECK --interval=10s --start-period=30s CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8082/api/ready"]
ENTRYPOINT ["weir"]
CMD ["serve"]

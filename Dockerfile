FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --profile dist --locked --bin reseat

# The C library and CA certificates, with no shell. Time zones are built into the binary.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/dist/reseat /usr/local/bin/reseat
COPY LICENSE /usr/share/doc/reseat/LICENSE
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/reseat"]
CMD ["operator", "--listen", "0.0.0.0:8080"]

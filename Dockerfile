# Both stages are of one Debian release, since the binary needs a C library as new as the one that it was linked with.
FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN cargo build --profile dist --locked --bin reseat

# The C library and CA certificates, with no shell. Time zones are built into the binary.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /src/target/dist/reseat /usr/local/bin/reseat
COPY LICENSE /usr/share/doc/reseat/LICENSE
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/reseat"]
CMD ["operator", "--listen", "0.0.0.0:8080"]

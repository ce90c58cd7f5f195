# One static binary on scratch. With `--build-arg BINARY=prebuilt` it is dist/trellis, from `make binary`.
ARG BINARY=compiled

FROM docker.io/library/rust:1.95-bookworm AS compiled
WORKDIR /src
COPY . .
RUN make binary && cp dist/trellis /trellis

FROM scratch AS prebuilt
COPY dist/trellis /trellis

FROM ${BINARY} AS binary

FROM scratch
LABEL org.opencontainers.image.title=trellis org.opencontainers.image.licenses=Apache-2.0
COPY --from=binary /trellis /trellis
USER 65532:65532
EXPOSE 10250 8080
ENTRYPOINT ["/trellis"]

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/ferrule ./cmd/ferrule && mkdir /out/empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ferrule /ferrule
# state.dir and plugin.cache.dir are under the home folder, so give that a volume.
COPY --from=build --chown=65532:65532 /out/empty /var/lib/ferrule
# `dev` and `plugin inspect` need a temporary folder.
COPY --from=build --chown=65532:65532 /out/empty /tmp
ENV HOME=/var/lib/ferrule
USER 65532:65532
EXPOSE 8083
ENTRYPOINT ["/ferrule"]
CMD ["run", "/etc/ferrule/worker.properties"]

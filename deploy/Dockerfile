# This image has not been built or run.
#
#   docker build -f deploy/Dockerfile -t muster .
#   docker run -p 8470:8470 -v "$PWD/log:/etc/muster:ro" -v muster:/var/lib/muster muster
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -trimpath -ldflags=-s -o /muster ./cmd/muster

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /muster /usr/local/bin/muster
RUN install -d -o 65532 -g 65532 /var/lib/muster
USER 65532:65532
VOLUME /var/lib/muster
EXPOSE 8470
ENTRYPOINT ["muster"]
CMD ["serve", "--config", "/etc/muster/muster.yaml", "--dir", "/var/lib/muster", "--listen", ":8470"]

//go:build linux

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"database/sql"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "github.com/go-sql-driver/mysql"

	"github.com/muster-log/muster/internal/keys"
)

// hashedRekords returns a maker of Rekor's smallest and fastest kind of entry.
func hashedRekords(path string, body func(digest, signature, publicKey []byte) string) func(int) [][]byte {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	public := must(x509.MarshalPKIXPublicKey(key.Public()))
	return func(n int) [][]byte {
		return parallel(n, func(int) []byte {
			digest := sha256.Sum256([]byte(rand.Text()))
			return request(path, []byte(body(digest[:], must(ecdsa.SignASN1(rand.Reader, key, digest[:])), public)))
		})
	}
}

func b64(b []byte) string { return base64.StdEncoding.EncodeToString(b) }

func peer(name string) string { return filepath.Join(*tools, "peers", name) }

// rekorV2 measures Rekor v2 on POSIX, with the shortest checkpoint interval that it
// allows and with no witnesses. It returns the best of two settings for batches.
func rekorV2() (rate float64, lone time.Duration) {
	lone = time.Hour
	for _, age := range []string{"5ms", "50ms"} {
		dir := folder("rekor-v2-" + age)
		check(keys.Save(filepath.Join(dir, "log.key"), must(keys.Generate(keys.Ed25519)), nil))
		address, port := freeAddress()
		_, grpcPort := freeAddress()
		_, metricsPort := freeAddress()
		p := start(dir, peer("posix"), "serve", "--hostname=bench", "--storage-dir="+dir+"/log", "--signer-filepath=log.key", "--log-level=error",
			"--http-port="+port, "--grpc-port="+grpcPort, "--http-metrics-port="+metricsPort,
			"--checkpoint-interval=100ms", "--batch-max-age="+age, "--batch-max-size=1024").await(address, "/healthz")
		w := writer{"Rekor v2 with batches of " + age, address, hashedRekords("/api/v2/log/entries", func(digest, signature, key []byte) string {
			return fmt.Sprintf(`{"hashedRekordRequestV002":{"digest":%q,"signature":{"content":%q,"verifier":{"publicKey":{"rawBytes":%q},"keyDetails":"PKIX_ECDSA_P256_SHA_256"}}}}`,
				b64(digest), b64(signature), b64(key))
		})}
		lone, rate = min(lone, w.lone()), max(rate, w.best(30000, 256, 1024, 2048, 4000))
		p.stop()
	}
	return rate, lone
}

// rekorV1 measures Rekor v1 on Trillian and MySQL, with no search index and no witnesses.
func rekorV1() (rate float64, lone time.Duration) {
	dir := folder("rekor-v1")
	mysql, dsn := startMySQL(dir)
	defer mysql.stop()
	server, serverPort := freeAddress()
	signer, _ := freeAddress()
	shared := []string{"--mysql_uri=" + dsn, "--mysql_max_conns=100", "--mysql_max_idle_conns=100", "--http_endpoint=", "--quota_system=noop"}
	defer start(dir, peer("trillian_log_server"), append(shared, "--rpc_endpoint="+server)...).await(server, "").stop()
	defer start(dir, peer("trillian_log_signer"), append(shared, "--rpc_endpoint="+signer, "--force_master", "--sequencer_interval=10ms", "--batch_size=1000")...).await(signer, "").stop()
	tree := strings.TrimSpace(string(output(dir, peer("createtree"), "--admin_server="+server)))
	address, port := freeAddress()
	defer start(dir, peer("rekor-server"), "serve", "--rekor_server.address=127.0.0.1", "--port="+port, "--rekor_server.signer=memory", "--rekor_server.hostname=bench",
		"--trillian_log_server.address=127.0.0.1", "--trillian_log_server.port="+serverPort, "--trillian_log_server.tlog_id="+tree,
		"--enable_retrieve_api=false", "--log_type=prod").await(address, "/api/v1/log").stop()
	w := writer{"Rekor v1", address, hashedRekords("/api/v1/log/entries", func(digest, signature, key []byte) string {
		return fmt.Sprintf(`{"apiVersion":"0.0.1","kind":"hashedrekord","spec":{"data":{"hash":{"algorithm":"sha256","value":"%x"}},"signature":{"content":%q,"publicKey":{"content":%q}}}}`,
			digest, b64(signature), b64(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: key})))
	})}
	lone = w.lone()
	return w.best(8000, 16, 64, 256), lone
}

func startMySQL(dir string) (_ *process, dsn string) {
	address, port := freeAddress()
	mysqld, args := filepath.Join(*tools, "bin", "mysqld"), []string{"--no-defaults", "--datadir=" + dir + "/mysql"}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	output(dir, mysqld, append(args, "--initialize-insecure")...)
	p := start(dir, mysqld, append(args, "--bind-address=127.0.0.1", "--port="+port, "--socket="+dir+"/socket", "--mysqlx=OFF", "--skip-log-bin", "--max-connections=500")...).await(address, "")
	db := must(sql.Open("mysql", "root@tcp("+address+")/?multiStatements=true"))
	defer db.Close()
	must(db.Exec("CREATE DATABASE trillian; USE trillian;\n" + string(must(os.ReadFile(peer("trillian.sql"))))))
	return p, "root@tcp(" + address + ")/trillian"
}

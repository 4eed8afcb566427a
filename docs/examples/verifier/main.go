// Command verifier is the smallest program that judges a whole node offline.
//
//	verifier policy.yaml bundle.json NONCE
package main

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/muster-log/muster/client"
	"github.com/muster-log/muster/proto"
)

func main() {
	if err := verify(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func verify(args []string) error {
	if len(args) != 3 {
		return errors.New("usage: verifier POLICY BUNDLE NONCE")
	}
	policy, err := read(args[0], client.ParsePolicy)
	if err != nil {
		return err
	}
	bundle, err := read(args[1], proto.ParseBundle)
	if err != nil {
		return err
	}
	nonce, err := hex.DecodeString(args[2])
	if err != nil || len(nonce) != 32 {
		return errors.New("want a nonce of 64 hex digits")
	}
	v, err := client.NewVerifier(policy)
	if err != nil {
		return err
	}
	verdict, err := v.VerifyNode(bundle, [32]byte(nonce), time.Now())
	if err != nil {
		return err
	}
	fmt.Println("accepted until", verdict.ValidUntil)
	return nil
}

func read[T any](name string, parse func([]byte) (T, error)) (none T, _ error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return none, err
	}
	return parse(data)
}

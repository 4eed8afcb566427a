// Command chat sends a prompt to a node that passes, and prints the answer as it comes.
//
//	chat policy.yaml https://node.example:8443 'a prompt'
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/muster-log/muster/client"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: chat POLICY URL PROMPT")
	}
	policyFile, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	policy, err := client.ParsePolicy(policyFile)
	if err != nil {
		log.Fatal(err)
	}
	c := &http.Client{Transport: &client.Transport{Policy: policy}}
	if err := chat(c, os.Args[2], os.Args[3], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func chat(c *http.Client, url, prompt string, w io.Writer) error {
	resp, err := c.Post(url+"/v1/chat", "text/plain", strings.NewReader(prompt))
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		return fmt.Errorf("the node does not pass: %s", refusal.Reasons[0].Code)
	} else if err != nil {
		return err // an outage, which says nothing against the node
	}
	defer resp.Body.Close()
	log.Printf("talking to release %q", client.VerdictOf(resp).Release.Name)
	_, err = io.Copy(w, resp.Body)
	return err
}

package proto

import (
	"fmt"
	"strings"
)

// NormalizeSource returns the one spelling of a repository's address, so that a
// publisher and its builders agree however each of them cloned it. All of
//
//	git@github.com:Example/Image.git
//	git+https://github.com/example/image@refs/tags/v1
//	github.com/example/image/
//
// become https://github.com/example/image.
func NormalizeSource(uri string) (string, error) {
	s, _, _ := strings.Cut(strings.TrimSpace(uri), "@refs/")
	scheme, rest, ok := strings.Cut(s, "://")
	if !ok {
		scheme, rest = "https", s
		if user, _, _ := strings.Cut(s, ":"); strings.Contains(user, "@") && !strings.Contains(user, "/") {
			rest = strings.Replace(s, ":", "/", 1)
		}
	}
	scheme = strings.TrimPrefix(strings.ToLower(scheme), "git+")
	if scheme == "ssh" || scheme == "git" {
		scheme = "https"
	}
	host, path, _ := strings.Cut(rest, "/")
	host = strings.ToLower(host[strings.LastIndex(host, "@")+1:]) // credentials must not reach a public log
	if host == "github.com" || host == "gitlab.com" {
		path = strings.ToLower(path)
	}
	s = strings.TrimSuffix(strings.TrimRight(scheme+"://"+host+"/"+path, "/"), ".git")
	if !isSourceURI(s) {
		return "", fmt.Errorf("source %.200q: want a repository's address, such as https://github.com/example/image", uri)
	}
	return s, nil
}

// isSourceURI is the part of normalisation that every reader of a leaf enforces.
func isSourceURI(s string) bool {
	scheme, rest, _ := strings.Cut(s, "://")
	host, _, _ := strings.Cut(rest, "/")
	return isVisible(s, 1024) && isWord(scheme, 32, lower+digits) && rest != "" &&
		strings.TrimLeft(host, lower+digits+"._-:[]") == "" &&
		!strings.HasSuffix(s, "/") && !strings.HasSuffix(s, ".git")
}

// isVisible reports whether s is 1 to limit ASCII characters, none a space or a control.
func isVisible(s string, limit int) bool {
	return s != "" && len(s) <= limit && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

package proto

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	scpForm  = regexp.MustCompile(`^([^/:@]*@)?([^/:@]+):([^/@]*)(/[^@]*)?$`) // user@host:first/more
	hostForm = regexp.MustCompile(`^([^:]*|\[.*\])(:[0-9]+)?$`)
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
		if m := scpForm.FindStringSubmatch(s); m != nil && (m[1] != "" || !isWord(m[3], 5, digits)) {
			rest = m[2] + "/" + strings.TrimPrefix(m[3]+m[4], "/")
		}
	}
	host, path, _ := strings.Cut(rest, "/")
	host = strings.ToLower(host[strings.LastIndex(host, "@")+1:]) // credentials must not reach a public log
	m := hostForm.FindStringSubmatch(host)
	if m == nil { // such as a password with a slash in it, so the error does not repeat it
		return "", errors.New("source: want a repository's address with a host and no password, such as https://github.com/example/image")
	}
	scheme = strings.TrimPrefix(strings.ToLower(scheme), "git+")
	if scheme == "ssh" || scheme == "git" {
		scheme, host = "https", m[1] // the port was that of another protocol
	}
	if host == "github.com" || host == "gitlab.com" {
		path = strings.ToLower(path)
	}
	s = strings.TrimSuffix(strings.TrimRight(scheme+"://"+host+"/"+path, "/"), ".git")
	if !isSourceURI(s) {
		return "", fmt.Errorf("source %.200q: want a repository's address, such as https://github.com/example/image", s)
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

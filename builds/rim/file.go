package rim

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/beevik/etree"

	"github.com/muster-log/muster/internal/input"
)

var errCoRIM = errors.New("the file is a CoRIM (signed CBOR), which Muster does not read: GPUs and switches need RIMs in the TCG format (XML)")

// ErrNotRIM marks a file of some other sort, as opposed to a damaged RIM.
var ErrNotRIM = errors.New("not a RIM: want XML, or the JSON of NVIDIA's RIM service")

// Unwrap returns the XML in data, which is a RIM or the JSON with which NVIDIA's
// RIM service answers. The result is what a statement attaches.
func Unwrap(data []byte) ([]byte, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("rim: %d bytes, over the limit of %d", len(data), MaxSize)
	}
	if data = input.Text(data); startsWith(data, "{") {
		var err error
		if data, err = unwrapJSON(data); err != nil {
			return nil, fmt.Errorf("answer of the RIM service: %w", err)
		}
	}
	// The CBOR tags of a COSE_Sign1, and of the three forms of CoRIM.
	for _, tag := range []string{"\xd2", "\xd9\x01\xf4", "\xd9\x01\xf5", "\xd9\x01\xf6"} {
		if startsWith(data, tag) {
			return nil, errCoRIM
		}
	}
	if !startsWith(data, "<") {
		return nil, ErrNotRIM
	}
	return data, nil
}

func startsWith(data []byte, prefix string) bool {
	return bytes.HasPrefix(bytes.TrimSpace(data), []byte(prefix))
}

// unwrapJSON uses the unsigned fields only to catch accidents.
func unwrapJSON(data []byte) ([]byte, error) {
	var w struct {
		RIM    []byte `json:"rim"`
		SHA256 string `json:"sha256"`
		Format string `json:"rim_format"`
	}
	err := json.Unmarshal(data, &w)
	switch sum := sha256.Sum256(w.RIM); {
	case err != nil:
		return nil, err
	case strings.EqualFold(w.Format, "CORIM"):
		return nil, errCoRIM
	case len(w.RIM) == 0:
		return nil, errors.New(`has no "rim"`)
	case w.SHA256 != "" && !strings.EqualFold(w.SHA256, hex.EncodeToString(sum[:])):
		return nil, fmt.Errorf(`"rim" hashes to %x, not to its "sha256"`, sum)
	}
	return input.Text(w.RIM), nil
}

// parseXML returns the root of a file that holds one SWID tag and nothing else.
func parseXML(file []byte) (*etree.Element, error) {
	data, err := Unwrap(file)
	if err != nil {
		return nil, err
	}
	doc := etree.NewDocument()
	// A repeated attribute must break the signature, not vanish before it is checked.
	doc.ReadSettings = etree.ReadSettings{MaxDepth: MaxDepth, PreserveDuplicateAttrs: true}
	if err := doc.ReadFromBytes(data); err != nil {
		return nil, fmt.Errorf("rim XML: %w", err)
	}
	if err := checkDocument(doc); err != nil {
		return nil, fmt.Errorf("rim XML: %w", err)
	}
	return doc.Root(), nil
}

func checkDocument(doc *etree.Document) error {
	if n := len(doc.ChildElements()); n != 1 {
		return fmt.Errorf("%d root elements, want one", n)
	}
	if root := doc.Root(); !is(root, swidSpace, "SoftwareIdentity") {
		return fmt.Errorf("the root %.40q is not a SWID tag", root.Tag)
	}
	all := descendants(&doc.Element)
	if len(all) > MaxElements {
		return fmt.Errorf("%d elements, over the limit of %d", len(all), MaxElements)
	}
	for _, el := range append(all, &doc.Element) {
		for _, token := range el.Child {
			switch t := token.(type) {
			case *etree.Directive:
				return errors.New("a DOCTYPE or other declaration is not allowed")
			case *etree.ProcInst:
				if t.Target != "xml" {
					return fmt.Errorf("processing instruction %.40q is not allowed", t.Target)
				}
			case *etree.CharData:
				if el == &doc.Element && strings.TrimSpace(t.Data) != "" {
					return errors.New("text outside the root element")
				}
			}
		}
	}
	return nil
}

// descendants returns the elements below el, in document order.
func descendants(el *etree.Element) (all []*etree.Element) {
	for _, child := range el.ChildElements() {
		all = append(append(all, child), descendants(child)...)
	}
	return all
}

func is(el *etree.Element, space, tag string) bool {
	return el.Tag == tag && el.NamespaceURI() == space
}

// child follows a path of elements, each the only one of its name in its parent.
func child(el *etree.Element, space string, path ...string) (*etree.Element, error) {
	for _, tag := range path {
		found := children(el, space, tag)
		if len(found) != 1 {
			return nil, fmt.Errorf("%s has %d %s elements, want one", el.Tag, len(found), tag)
		}
		el = found[0]
	}
	return el, nil
}

func children(el *etree.Element, space, tag string) (found []*etree.Element) {
	for _, c := range el.ChildElements() {
		if is(c, space, tag) {
			found = append(found, c)
		}
	}
	return found
}

// attribute returns a value, or "". An attribute with no prefix has no namespace.
func attribute(el *etree.Element, space, key string) string {
	for _, a := range el.Attr {
		if a.Key == key && (a.Space == "") == (space == "") && a.NamespaceURI() == space {
			return a.Value
		}
	}
	return ""
}

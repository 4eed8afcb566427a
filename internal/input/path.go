package input

import (
	"path/filepath"
	"strings"
)

// Beside resolves a path that one file gives for another, from the first file's
// folder. It leaves a URL or a KMS reference as it is.
func Beside(file, path string) string {
	if path == "" || filepath.IsAbs(path) || strings.Contains(path, "://") {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

//go:build linux && faults

package e2e

import (
	"time"

	"github.com/millrace/millrace/internal/kafkaclient"
)

const (
	trials         = 25
	stride         = 1
	silence        = kafkaclient.RequestTimeout + 15*time.Second // longer than every client timeout
	smallDiskBytes = 64 << 20
	memoryLimit    = 32 << 20
)

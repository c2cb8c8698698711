package server

import (
	"math"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// silence returns how long ago a connection last carried data in either direction. Asking the kernel
// costs a transfer nothing, and also sees the bytes that the kernel moves by itself.
func silence(conn *net.TCPConn) time.Duration {
	// If the kernel cannot be asked, the connection is closed already, so it may as well rank first for closing.
	silent := time.Duration(math.MaxInt64)
	raw, err := conn.SyscallConn()
	if err != nil {
		return silent
	}
	_ = raw.Control(func(fd uintptr) {
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			silent = time.Duration(min(info.Last_data_recv, info.Last_data_sent)) * time.Millisecond
		}
	})
	return silent
}

package server

import (
	"math"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// silence returns how long ago a connection last carried data in either direction. Asking the kernel
// costs a transfer nothing, and also sees the bytes that the kernel moves by itself.
func silence(conn net.Conn) time.Duration {
	// A connection that cannot be asked has closed, and closing it again harms nobody.
	silent := time.Duration(math.MaxInt64)
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return silent
	}
	raw, err := socket.SyscallConn()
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

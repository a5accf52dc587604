package rig

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kernel's seccomp_notif and seccomp_notif_resp.
type (
	heldCall struct {
		id     uint64
		_      [8]byte
		number uint32
		_      [12]byte
		args   [6]uint64
	}
	callAnswer struct {
		id    uint64
		_     [12]byte
		flags uint32
	}
)

// intercept makes each of the system calls wait for hold, in this thread and the programs that it starts.
func intercept(calls []uint32, hold func(*heldCall)) error {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // loads the call's number
	for _, call := range calls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})

	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		return fmt.Errorf("this needs seccomp's notifications, from Linux 5.8: %w", errno)
	}
	go answerCalls(listener, hold)
	return nil
}

// answerCalls ends when the last thread with the filter has.
func answerCalls(listener uintptr, hold func(*heldCall)) {
	defer unix.Close(int(listener))
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err != nil || ready[0].Revents == unix.POLLERR {
			continue // a signal
		}
		if ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		var call heldCall
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno != 0 {
			continue // its caller has died
		}
		go func() {
			hold(&call)
			// This fails only for a call whose caller has died, or that a signal interrupted and that comes again.
			answer := callAnswer{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
		}()
	}
}

MemcpyHtoD,0x0000000000001000,256
cudaMalloc,0x2000,64
kernel-1.traceg
MemcpyHtoD,0x0000000000000f00,1024
kernel-2.trace

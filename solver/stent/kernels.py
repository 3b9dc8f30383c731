from typing import NamedTuple
import numpy as np
from numba import njit
kernel = njit(cache=True, error_model="numpy", fastmath={"contract","reassoc","arcp","nsz"}, no_cfunc_wrapper=True)
class Stencil(NamedTuple):
    centre: object
    inner: object
    outer: object
    left: object
    right: object
    first: object
    stop: object

def solve_stencil(stencil, source):
    x = source.copy(); r,c = x.shape
    inv=np.zeros((r,c,c)); w=np.zeros(c)
    eliminate(stencil, stencil.centre, x, inv, w)
    return x

@kernel
def eliminate(s, diag, x, inv, w):
    rows, cols = x.shape
    one=np.uint64(1)
    for i in range(rows):
        lo, hi = s.first[i], s.stop[i]
        for j in range(lo, hi):
            if i>0:
                f = -s.inner[i,j]
                for k in range(lo,hi):
                    inv[i,j,k] = f*inv[i-1,j,k]*s.outer[i-1,k]
                x[i,j] += f*x[i-1,j]
            else:
                for k in range(lo,hi):
                    inv[i,j,k]=0.
            inv[i,j,j]+=diag[i,j]
            if j>lo: inv[i,j,j-one]+=s.left[i,j]
            if j+one<hi: inv[i,j,j+one]+=s.right[i,j]
        for p in range(lo,hi):
            d=1/inv[i,p,p]
            for k in range(lo,hi):
                w[k]=inv[i,p,k]*d
            for j in range(lo,hi):
                f=inv[i,j,p]
                for k in range(lo,hi):
                    inv[i,j,k]-=f*w[k]
                inv[i,j,p]=-f*d
            for k in range(lo,hi):
                inv[i,p,k]=w[k]
            inv[i,p,p]=d
        for k in range(lo,hi):
            w[k]=x[i,k]
        for j in range(lo,hi):
            t=0.
            for k in range(lo,hi):
                t+=inv[i,j,k]*w[k]
            x[i,j]=t
    for i in range(rows-2,-1,-1):
        lo, hi = s.first[i], s.stop[i]
        for j in range(lo,hi):
            t=0.
            for k in range(lo,hi):
                t+=inv[i,j,k]*s.outer[i,k]*x[i+1,k]
            x[i,j]-=t

@kernel
def bind(b, past, step, c):
    rate = step*b.on/(1+step*b.off+step*b.on*max(c,0.))
    pos=max(c,0.)
    past=min(max(past,0.),b.sites)
    bound=(past+step*b.on*b.sites*pos)/(1+step*b.off+step*b.on*pos)
    slope=rate*(b.sites-bound)
    return bound+slope*(c-pos), slope, rate

@kernel
def advance(s, volume, wall, b1, b2, step, past, state, c, diag, x, inv, w, tol):
    rows, cols = c.shape
    for it in range(100):
        for i in range(rows):
            for j in range(s.first[i], s.stop[i]):
                m=0.; slope=1.
                if wall[i,j]:
                    v1,s1,r1=bind(b1,past[1,i,j],step,c[i,j])
                    v2,s2,r2=bind(b2,past[2,i,j],step,c[i,j])
                    m=v1+v2-(s1+s2)*c[i,j]; slope+=s1+s2
                diag[i,j]=s.centre[i,j]+volume[i,j]/step*slope
                x[i,j]=volume[i,j]/step*(past[0,i,j]-m)
                state[0,i,j]=m
                state[1,i,j]=slope
        eliminate(s,diag,x,inv,w)
        worst=0.
        for i in range(rows):
            for j in range(s.first[i], s.stop[i]):
                new=x[i,j]
                state[0,i,j]+=state[1,i,j]*new
                state[1,i,j]=0.
                if wall[i,j]:
                    v1,s1,r1=bind(b1,past[1,i,j],step,c[i,j])
                    v2,s2,r2=bind(b2,past[2,i,j],step,c[i,j])
                    d=new-c[i,j]
                    worst=max(worst,abs(max(new,0.)-max(c[i,j],0.))*max(r1,r2))
                    state[1,i,j]=bind(b1,past[1,i,j],step,new)[0]
                    state[2,i,j]=bind(b2,past[2,i,j],step,new)[0]
                    if d*r2>0.1 and c[i,j]>=0:
                        full=diag[i,j]*step/volume[i,j]
                        lin=full-s2
                        R=full*d
                        B=full-R*r2
                        new=c[i,j]+(-B+np.sqrt(B*B+4*lin*r2*R))/(2*lin*r2)
                c[i,j]=new
        if worst<tol:
            return it+1
    return -1

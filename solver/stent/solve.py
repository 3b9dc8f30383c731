import numpy as np
from patency.errors import SimulationError
from patency.solver.stent.grid import K, build_grid, build_times
from patency.solver.stent.kernels import advance
from patency.solver.stent.model import Model
from patency.solver.stent.outputs import History, summarise
from patency.solver.stent.transport import drug_transport
ITS=[]
def march(model, grid, times, tol=0.1):
    tr=drug_transport(model,grid); V=grid.volume
    c=grid.coating*model.load/V[grid.coating].sum()
    state=np.zeros((3,*c.shape)); state[0]=c; hist=np.zeros((5,*state.shape)); hist[0]=state; cold=c
    diag=np.zeros_like(c); x=diag.copy(); inv=np.zeros((*c.shape,c.shape[1])); w=np.zeros(c.shape[1])
    W=np.stack([V*grid.coating,V*grid.wall]).reshape(2,-1)/model.load
    S=(V*grid.wall).ravel()/model.wall_volume/model.specific.sites
    L=np.stack([tr.to_lumen,tr.to_perivascular]).reshape(2,-1)/model.load
    rec=np.zeros((len(times),5)); rec[0,1]=1
    dt=np.diff(times); its=[]
    for n,h in enumerate(dt):
        om=h/dt[n-1] if n else 0.
        q=min(n+1,K['order']); back=times[n+1]-times[n::-1][:q]
        g=1/(1/back).sum(); a=np.array([g/b*np.prod([o/(o-b) for o in back if o!=b]) for b in back])
        past=np.tensordot(a,hist[:q],1); hist[1:]=hist[:-1].copy(); state=hist[0]
        c,cold=np.maximum(c+om*(c-cold),c/2),c
        k=advance(tr.stencil,V,grid.wall,model.nonspecific,model.specific,g,past,state,c,diag,x,inv,w,tol)
        its.append(k)
        if k<0: raise SimulationError("no convergence")
        rec[n+1,0]=S@state[2].ravel(); rec[n+1,1:3]=W@state[0].ravel()
        rec[n+1,3:]=a@rec[n::-1][:q,3:]+g*(L@x.ravel())
    ITS[:]=its
    return History(times,*rec.T)
def level(model,n):
    return summarise(model,march(model,build_grid(model,n),build_times(model,4)))
def solve(parameters, options):
    model=Model.from_inputs(parameters,options)
    a,b={"draft":(2,3),"standard":(2,3),"fine":(4,6),"refined":(6,9)}[options.accuracy]
    c,f=level(model,a),level(model,b)
    for k in f.outputs: f.outputs[k]+=(f.outputs[k]-c.outputs[k])/((b/a)**2-1)
    return f

<mujoco>
  <include file="panda.xml"/>
  <worldbody>
    <geom name="table" type="plane" size="1 1 1" conaffinity="7"/>
  </worldbody>
  <sensor>
    <contact name="table" geom1="table" data="force" reduce="netforce"/>
  </sensor>
</mujoco>

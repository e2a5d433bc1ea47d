<mujoco>
  <include file="panda.xml"/>
  <worldbody>
    <!-- On a rougher table, a cube that one finger meets first would jam instead of sliding. -->
    <geom name="table" type="plane" size="1 1 1" conaffinity="7" friction="0.4" priority="1"/>
  </worldbody>
  <sensor>
    <contact name="table" geom1="table" data="force" reduce="netforce"/>
  </sensor>
</mujoco>
